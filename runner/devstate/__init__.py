"""What a CUDA stack does with device state. Data flows one way, a module a step:

    discover -> plan -> execute (and interpret) -> record -> judge -> report

model/ and system/ lie beneath the steps, check/ joins them for one node, and frontends/ drives a
check from pytest or CTest. The public names are in api.py.

A command starts in commands/, and its work is in the part that has its name, except:

    explain  answers/       repro          standalone/
    report   atlas/         fetch, matrix  versions/

report/ is not the command of that name. It puts the results of the commands into words.
"""

__version__ = "0.1.0"
