// Loads 24 fragments from shared memory ahead of the MMAs that use them, so that every rewrite has work to do.
extern "C" __global__ void tiles(const uint4* in, float* out, int rounds, float scale) {
    __shared__ uint4 staged[24 * 32];
    for (int i = threadIdx.x; i < 24 * 32; i += blockDim.x) staged[i] = in[i];
    __syncthreads();
    float c[8][4] = {};
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
        uint4 a[24];
        unsigned base = __cvta_generic_to_shared(staged + (threadIdx.x + round) % 32), b = 0x2c002c00 + round;
#pragma unroll
        for (int i = 0; i < 24; ++i)
            asm volatile("ld.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                         : "=r"(a[i].x), "=r"(a[i].y), "=r"(a[i].z), "=r"(a[i].w) : "r"(base + i * 512));
#pragma unroll
        for (int i = 0; i < 48; ++i) {
            uint4 f = a[i % 24];
            float* d = c[(i + i / 24) % 8];
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%8}, {%0,%1,%2,%3};"
                         : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(f.x), "r"(f.y), "r"(f.z), "r"(f.w), "r"(b));
        }
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) out[(i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = c[i / 4][i % 4] * scale;
}
