"""Builds the Cython modules, and the vector tiles once for each instruction set."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# A checked build has Cython's bounds checks and the compiler's sanitizers. See .ci/sanitize.
IS_CHECKED = os.environ.get("FASTML_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if IS_CHECKED else []
SPEED = ["-O1", "-g1", "-fno-wrapv"] if IS_CHECKED else ["-O3", "-g0"]
FLAGS = ["-std=c++17", "-fno-math-errno", *SPEED, *SANITIZERS]
# Multiply-adds are fused in the tiles alone, so Cython code rounds the same on every machine.
CYTHON_FLAGS = [*FLAGS, "-ffp-contract=off"]
TILE_FLAGS = [*FLAGS, "-ffp-contract=fast", "-fno-exceptions", "-fvisibility=hidden"]
AVX2 = ["-mavx2", "-mfma", "-mprfchw", "-mtune=haswell"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
INSTRUCTION_SETS = {
    "x86_64": {"baseline": [], "avx2": AVX2, "avx512": AVX512},
    "aarch64": {"neon": []},
    "arm64": {"neon": []},
}.get(platform.machine(), {"baseline": []})

# Cython's memory views, which every module would otherwise compile for itself.
SHARED_MODULE = "fastml._cython"
DISPATCH_MODULE = "fastml._runtime._dispatch"
DISPATCH_SOURCE = "csrc/dispatch.cpp"
TILE_SOURCES = sorted({str(path) for path in Path("csrc").glob("*.cpp")} - {DISPATCH_SOURCE})
HEADERS = sorted(str(path) for path in Path("csrc").glob("*.h"))
JOBS = min(os.cpu_count() or 1, 8)


class BuildWithTiles(build_ext):
    """Links every build of the tiles into the dispatch module."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or JOBS

    def build_extension(self, ext: Extension) -> None:
        if ext.name == DISPATCH_MODULE:
            builds = [(source, isa) for source in TILE_SOURCES for isa in INSTRUCTION_SETS]
            with ThreadPoolExecutor(JOBS) as pool:
                ext.extra_objects = list(pool.map(lambda build: self.compile_tile(*build), builds))
        super().build_extension(ext)

    def compile_tile(self, source: str, isa: str) -> str:
        (built,) = self.compiler.compile(
            [source],
            output_dir=os.path.join(self.build_temp, isa),
            macros=[("FASTML_ISA", isa)],
            extra_postargs=TILE_FLAGS + INSTRUCTION_SETS[isa],
        )
        return built


def extension(source: Path) -> Extension:
    name = ".".join(source.with_suffix("").parts)
    is_dispatch = name == DISPATCH_MODULE
    return Extension(
        name,
        [str(source), DISPATCH_SOURCE] if is_dispatch else [str(source)],
        depends=HEADERS + TILE_SOURCES if is_dispatch else ["csrc/tiles.h"],
        include_dirs=["csrc"],
        language="c++",
        extra_compile_args=CYTHON_FLAGS,
        extra_link_args=SANITIZERS,
    )


setup(
    cmdclass={"build_ext": BuildWithTiles},
    ext_modules=cythonize(
        [
            Extension(SHARED_MODULE, [], extra_compile_args=["-g0"]),
            *map(extension, sorted(Path("fastml").rglob("*.pyx"))),
        ],
        shared_utility_qualified_name=SHARED_MODULE,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": IS_CHECKED,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": IS_CHECKED,
            "auto_pickle": False,
            "show_performance_hints": not IS_CHECKED,
        },
    ),
)
