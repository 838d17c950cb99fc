"""Why one side is slower: a function of what was read from both."""
