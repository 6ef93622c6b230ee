"""The files that users keep: bundles, recordings and track archives."""
