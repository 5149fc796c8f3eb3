"""The scripts that run nvcc as its steps. Each can import only the standard library."""
