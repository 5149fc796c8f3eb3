from mcpy.build_on_import.client import BuildError as BuildError
from mcpy.build_on_import.load_module import load as load
from mcpy.build_on_import.load_module import load_inline as load_inline

__version__: str
