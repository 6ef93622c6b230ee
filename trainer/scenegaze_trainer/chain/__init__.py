"""The chain's tables, its priors and the steps of EM."""
