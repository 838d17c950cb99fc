#!/bin/bash
# Download all packages of one Debian or Ubuntu kernel into a folder, which --kernel then takes.
# usage: download-kernel.sh PACKAGE FOLDER, where PACKAGE may be a meta-package
set -euo pipefail

# Newer kernels are split: the list of built-in modules, for one, is in linux-base-VERSION.
mapfile -t parts < <(apt-cache depends --recurse --important "$1" |
    grep -E '^linux-(image|modules|binary|base)-.*[0-9]\.[0-9]' | grep -v unsigned)
mkdir -p "$2"
cd "$2"
apt-get download -qq "${parts[@]:-$1}"
