"""Pages: the report of a fit, and the workbench. They share their templates' frame and one stylesheet."""
