"""The Softedge REST service, its client and its command line."""
