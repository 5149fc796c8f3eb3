"""Reading and editing built files: ELF objects, archives, and the shared libraries that a program loads."""
