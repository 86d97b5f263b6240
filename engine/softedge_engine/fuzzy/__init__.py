"""FCM, IFCM, KIFCM, DOFCM and DBKIFCM: five choices of the parts of one loop."""
