"""One model solved for many sets of data, in this process, on this machine's cores, or on a Dask cluster."""
