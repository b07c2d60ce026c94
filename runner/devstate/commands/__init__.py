"""One module a command: `configure` declares its arguments and `run` carries it out.

claims.py and fleet_options.py hold what two commands share.
"""
