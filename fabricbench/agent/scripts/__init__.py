"""Run a script of plain commands on new daemons, and watch those."""
