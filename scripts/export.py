"""Write the modules that the notebooks in ./nbs export.

`nbdev-export` writes the same modules, but it also replaces the package's docstring with a list of
every hand-written module, and nbdev has no setting to stop that.
"""

from pathlib import Path

from nbdev.doclinks import nbglob
from nbdev.export import nb_export

if __name__ == "__main__":
    for notebook in sorted(nbglob(Path("nbs").resolve(), as_path=True)):
        nb_export(notebook)
