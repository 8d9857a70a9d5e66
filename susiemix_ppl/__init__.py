"""Genetic fine-mapping with the SuSiE-mixture model.

Names are imported on first use, so that the command line starts quickly and a variational fit
never pays for PyMC or matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
