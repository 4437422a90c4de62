"""Builds spamnb/_speedups. Where that fails, the Python code does the work."""

from glob import glob

from setuptools import Extension, setup

loops = Extension(
    "spamnb._speedups._loops",
    ["spamnb/_speedups/_loops.pyx"],
    depends=glob("spamnb/_speedups/*.pxi"),
    extra_compile_args=["-O2", "-g0"],
    optional=True,
)
setup(ext_modules=[loops])
