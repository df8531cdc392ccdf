// A feed-forward layer in FP8, one warp to 64 rows: 256 inputs, 128 hidden columns in four slices, and 32 outputs.
// Both kernels take 16,384 bytes of `in` a block and 36,864 bytes of `weights`, and write 1,024 f16 pairs a block.
constexpr int SLICES = 4, STEPS = 8, TILES = 4, FRAGMENTS = STEPS * TILES * 32;

__device__ __forceinline__ void mma(uint2& d, uint4 a, uint2 b) {
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                 : "+r"(d.x), "+r"(d.y) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// ReLU of four halves, packed as FP8.
__device__ __forceinline__ unsigned activate(unsigned low, unsigned high) {
    unsigned packed;
    asm("{ .reg .b16 lo, hi; cvt.rn.satfinite.relu.e4m3x2.f16x2 lo, %1; cvt.rn.satfinite.relu.e4m3x2.f16x2 hi, %2;"
        " mov.b32 %0, {lo, hi}; }" : "=r"(packed) : "r"(low), "r"(high));
    return packed;
}

__device__ __forceinline__ void layer(const uint4* staged, const uint2* weights, uint2 (&sums)[TILES][TILES]) {
    unsigned base = __cvta_generic_to_shared(staged + threadIdx.x);
#pragma unroll 1
    for (int slice = 0; slice < SLICES; ++slice) {
        const uint2* w = weights + slice * (STEPS + 1) * TILES * 32 + threadIdx.x;
        uint2 hidden[TILES][TILES] = {}, b[TILES];
        uint4 a[TILES];
#pragma unroll
        for (int k = 0; k < STEPS; ++k) {
#pragma unroll
            for (int i = 0; i < TILES; ++i) {
                asm volatile("ld.shared::cta.v4.u32 {%0,%1,%2,%3}, [%4];"
                             : "=r"(a[i].x), "=r"(a[i].y), "=r"(a[i].z), "=r"(a[i].w) : "r"(base + (k * TILES + i) * 512));
                b[i] = w[(k * TILES + i) * 32];
            }
#pragma unroll
            for (int i = 0; i < TILES * TILES; ++i) mma(hidden[i / TILES][i % TILES], a[i / TILES], b[i % TILES]);
        }
#pragma unroll
        for (int i = 0; i < TILES; ++i) {
            uint2* h = hidden[i];
            a[i] = {activate(h[0].x, h[1].x), activate(h[0].y, h[1].y), activate(h[2].x, h[3].x), activate(h[2].y, h[3].y)};
            b[i] = w[(STEPS * TILES + i) * 32];
        }
#pragma unroll
        for (int i = 0; i < TILES * TILES; ++i) mma(sums[i / TILES][i % TILES], a[i / TILES], b[i % TILES]);
    }
}

extern "C" __global__ void ffn(const uint4* in, const uint2* weights, uint2* out) {
    __shared__ uint4 staged[FRAGMENTS];
#pragma unroll 1
    for (int i = threadIdx.x; i < FRAGMENTS; i += 32) staged[i] = in[blockIdx.x * FRAGMENTS + i];
    __syncthreads();
    uint2 sums[TILES][TILES] = {};
    layer(staged, weights, sums);
#pragma unroll
    for (int i = 0; i < TILES * TILES; ++i) out[(blockIdx.x * 16 + i) * 32 + threadIdx.x] = sums[i / TILES][i % TILES];
}

// The same loop inside another, which rotates the input, and with a second loop that reads shared memory.
extern "C" __global__ void boundary(const uint4* in, const uint2* weights, uint2* out, int rounds) {
    __shared__ uint4 staged[FRAGMENTS];
    uint2 sums[TILES][TILES] = {};
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
#pragma unroll 1
        for (int i = threadIdx.x; i < FRAGMENTS; i += 32) staged[(i + round * 33) % FRAGMENTS] = in[blockIdx.x * FRAGMENTS + i];
        __syncthreads();
        layer(staged, weights, sums);
        __syncthreads();
    }
    uint2* turned = reinterpret_cast<uint2*>(staged);
#pragma unroll
    for (int i = 0; i < TILES * TILES; ++i) turned[threadIdx.x * 16 + i] = sums[i / TILES][i % TILES];
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < 512; i += 32) out[blockIdx.x * 512 + i] = turned[i];
}
