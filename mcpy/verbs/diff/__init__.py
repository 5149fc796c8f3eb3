"""`mcpy diff`: which kernels differ between two builds."""
