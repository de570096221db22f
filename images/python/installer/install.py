"""The installer's command. It is a stub because Python keeps no bytecode for a script, only for modules.

It runs as `python3 -I -S`, so that no file of the workspace and no installed package takes the place of a
module that the installer needs.
"""

import os
import sys

sys.path += [os.path.dirname(__file__), "/usr/local/lib/python3.13/dist-packages"]

from _installer.main import main

sys.exit(main())
