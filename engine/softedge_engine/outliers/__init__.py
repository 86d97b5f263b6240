"""The filters that DOFCM and DBKIFCM run before they fit."""
