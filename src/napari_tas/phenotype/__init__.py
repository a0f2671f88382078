"""Phenotype classification after Hamilton et al. (2007)."""
