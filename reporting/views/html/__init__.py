"""Reports as one HTML file that needs no network: of a comparison, or of a run. They need the `report` extra."""

from .comparison_page import save_comparison_page
from .run_page import save_run_page

__all__ = ["save_comparison_page", "save_run_page"]
