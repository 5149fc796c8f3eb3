from mcpy.importing.client import BuildError as BuildError
from mcpy.importing.loading import load as load
from mcpy.importing.loading import load_inline as load_inline

__version__: str
