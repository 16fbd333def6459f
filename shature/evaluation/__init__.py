"""Image quality metrics, benchmark protocols, ablation tables and timings."""
