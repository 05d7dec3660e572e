"""Reading a kernel file: its header, its signature, and the code that the kernel reaches."""
