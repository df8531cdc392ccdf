// Kernels with instructions of sm_90 that the `async` lowering replaces. Each block streams `tiles` tiles of `bytes`
// bytes through shared memory, which is poisoned before every copy, so a read that comes too early shows in the output.
// bulk.ptx is made by: nvcc -arch=sm_90 -ptx tests/gpu/bulk.cu -o tests/ptx/bulk.ptx
#include <cuda/barrier>

constexpr unsigned MAX_WORDS = 4096, POISON = 0xdeadbeef;

__device__ __forceinline__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ __forceinline__ void poison(unsigned *tile, unsigned words) {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) tile[i] = POISON;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

// Backwards, so that the first words read are the last ones copied.
__device__ __forceinline__ void drain(unsigned *out, const unsigned *tile, unsigned words) {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) out[i] = tile[words - 1 - i];
    __syncthreads();
}

extern "C" __global__ void library(const unsigned *in, unsigned *out, unsigned bytes, unsigned tiles) {
    __shared__ alignas(16) unsigned tile[MAX_WORDS];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    const unsigned words = bytes / 4;
#pragma unroll 1
    for (unsigned t = 0; t < tiles; t++) {
        const unsigned at = (blockIdx.x * tiles + t) * words;
        poison(tile, words);
        if (threadIdx.x == 0) cuda::memcpy_async(tile, in + at, cuda::aligned_size_t<16>(bytes), barrier);
        barrier.arrive_and_wait();
        drain(out + at, tile, words);
    }
}

__device__ __forceinline__ bool elect(unsigned members) {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(elected) : "r"(members));
    return elected;
}

__device__ __forceinline__ void copy(unsigned *to, const unsigned *from, unsigned bytes, unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(barrier) : "memory");
}

__device__ __forceinline__ unsigned first_warp() { return blockDim.x < 32 ? (1u << blockDim.x) - 1 : ~0u; }

// An elected lane copies and then announces the bytes. Every thread arrives with a count, and waits on its token.
extern "C" __global__ void elected(const unsigned *in, unsigned *out, unsigned bytes, unsigned tiles) {
    __shared__ alignas(16) unsigned tile[MAX_WORDS];
    __shared__ unsigned long long state;
    const unsigned barrier = shared_address(&state), words = bytes / 4, count = 1 + tiles % 3;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(blockDim.x * count));
#pragma unroll 1
    for (unsigned t = 0; t < tiles; t++) {
        const unsigned at = (blockIdx.x * tiles + t) * words;
        poison(tile, words);
        if (threadIdx.x < 32 && elect(first_warp())) {
            copy(tile, in + at, bytes, barrier);
            asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
        }
        unsigned long long token;
        asm volatile("mbarrier.arrive.release.cta.shared::cta.b64 %0, [%1], %2;" : "=l"(token) : "r"(barrier), "r"(count) : "memory");
        asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.shared::cta.b64 p, [%0], %1; @!p bra WAIT; }"
                     :: "r"(barrier), "l"(token) : "memory");
        drain(out + at, tile, words);
    }
}

// The barrier's only arrival announces the bytes of two copies that follow it. Every thread waits on the parity.
extern "C" __global__ void announced(const unsigned *in, unsigned *out, unsigned bytes, unsigned tiles) {
    __shared__ alignas(16) unsigned tile[MAX_WORDS + 128];
    __shared__ unsigned long long state;
    const unsigned barrier = shared_address(&state), words = bytes / 4;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(barrier));
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#pragma unroll 1
    for (unsigned t = 0; t < tiles; t++) {
        const unsigned at = (blockIdx.x * tiles + t) * words;
        poison(tile, words + 128);
        if (threadIdx.x < 32 && elect(first_warp())) {
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes + 512) : "memory");
            copy(tile, in, 512, barrier);
            copy(tile + 128, in + at, bytes, barrier);
        }
        asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1, 1000; @!p bra WAIT; }"
                     :: "r"(barrier), "r"(t & 1) : "memory");
        drain(out + at, tile + 128, words);
    }
}

// Each 16 bytes of `out` get one reduction, so the sums do not depend on the order of the threads.
extern "C" __global__ void reduced(const uint4 *in, uint4 *out, unsigned bytes, unsigned tiles) {
    const unsigned count = bytes / 16 * tiles;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        const uint4 v = in[blockIdx.x * count + i];
        const size_t to = __cvta_generic_to_global(out + blockIdx.x * count + i);
        if (i % 3 == 0)
            asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};"
                         :: "l"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
        else if (i % 3 == 1)
            asm volatile("red.relaxed.gpu.global.add.v2.f32 [%0+8], {%1, %2};"
                         :: "l"(to), "f"(__uint_as_float(v.x)), "f"(__uint_as_float(v.y)) : "memory");
        else
            asm volatile("red.global.add.noftz.v2.f16 [%0+4], {%1, %2};"
                         :: "l"(to), "h"((unsigned short)v.x), "h"((unsigned short)v.y) : "memory");
    }
    asm volatile("fence.release.gpu;" ::: "memory");
}
