"""The launcher's command. It is a stub because Python keeps no bytecode for a script, only for modules."""

from _sandglass.launcher import main

main()
