"""Usage: peak_memory.py FILE COMMAND...  Writes the megabytes of the command's largest process."""

import os
import pathlib
import sys

_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
pathlib.Path(sys.argv[1]).write_text(str(usage.ru_maxrss / 1024))
sys.exit(os.waitstatus_to_exitcode(status))
