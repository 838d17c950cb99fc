"""Ways to read what an operation has done, without the tool that it used."""
