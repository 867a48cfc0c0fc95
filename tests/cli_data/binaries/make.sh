#!/bin/sh
# Makes the files of this folder from the example kernels, with nvcc 13.5.
set -eu
cd "$(dirname "$0")"
kernels=../../../examples/kernels
both="-gencode arch=compute_80,code=compute_80 -gencode arch=compute_90a,code=compute_90a"
for mode in none speed size; do
    # shellcheck disable=SC2086
    nvcc -fatbin $both --compress-mode=$mode $kernels/saxpy.cu -o $mode.fatbin
done
# shellcheck disable=SC2086
nvcc -fatbin $both --concat -Xptxas -O2 $kernels/saxpy.cu -o concat.fatbin
nvcc -cubin -arch=sm_80 $kernels/saxpy.cu -o machine.cubin
nvcc -fatbin -gencode arch=compute_80,code=sm_80 $kernels/saxpy.cu -o machine.fatbin
# shellcheck disable=SC2086
nvcc -c $both $kernels/saxpy.cu -o saxpy.o
nvcc -c -rdc=true -arch=sm_80 $kernels/collatz.cu -o collatz.o
rm -f both.a
ar rcD both.a saxpy.o $kernels/saxpy.cu collatz.o
rm collatz.o
