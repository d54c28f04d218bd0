featureGates: none
