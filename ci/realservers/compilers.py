"""Builds the Go, Java and Rust fixtures from their copied sources. Each manifest pins its own dependencies."""

import shutil

from .table import Package
from .tools import run


def go(package: Package) -> None:
    build = ("go", "build", "-buildvcs=false")
    run(*build, "-o", "bin/", "./...", cwd=package.prefix)
    if (package.prefix / "hardened").is_dir():
        run(*build, "-tags=mcpgo", "-o", "bin/mcp-go-hardened", "./hardened", cwd=package.prefix)


def maven(package: Package) -> None:
    prefix = package.prefix
    shutil.rmtree(prefix / "lib", ignore_errors=True)
    run("mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=lib", cwd=prefix)
    # Left out: warnings about annotations and class paths in the SDK's own jars.
    lint = ("-Xlint:all,-classfile,-path", "-Werror")
    run("javac", *lint, "-classpath", "lib/*", "-d", "classes", *sorted(prefix.glob("*.java")), cwd=prefix)


def cargo(package: Package) -> None:
    run("cargo", "build", "--locked", "--target-dir", "target", cwd=package.prefix)
