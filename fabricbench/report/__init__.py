"""The terminal table, the Markdown summary and the HTML page: pure functions of the results."""
