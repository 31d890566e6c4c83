"""Write TEMP for the temporary folders that a notebook's saved outputs name."""

import re
import sys
import tempfile
from pathlib import Path

FOLDER = re.escape(str(Path(tempfile.gettempdir()).resolve())) + r"/(agentscratch-|tmp)\w{8}"

if __name__ == "__main__":
    notebook = Path(sys.argv[1])
    notebook.write_bytes(re.sub(FOLDER.encode(), b"TEMP", notebook.read_bytes()))
