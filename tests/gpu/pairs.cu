// Eight A fragments come from shared memory, each with its own address arithmetic, ahead of an unbroken run of MMAs.
// `in` has 1,024 words of any bits. `out` gets 2 * COLUMNS * 2 words for each thread. Blocks are whole warps.
// tests/ptx/pairs.ptx is the output of: nvcc -arch=sm_90 -ptx pairs.cu

// Clears the top exponent bit of each e4m3 value, so that every sum is finite.
constexpr unsigned BELOW_ONE = 0xb7b7b7b7;

template <int COLUMNS, bool LDMATRIX, int SWIZZLE>
__device__ void project(const unsigned* in, unsigned* out, int rounds) {
    __shared__ __align__(16) unsigned staged[8 * 32 * 4];
    for (int i = threadIdx.x; i < 8 * 32 * 4; i += blockDim.x) staged[i] = in[i] & BELOW_ONE;
    __syncthreads();
    unsigned base = __cvta_generic_to_shared(staged), b[COLUMNS], c[2][COLUMNS][2] = {};
#pragma unroll
    for (int n = 0; n < COLUMNS; ++n) b[n] = in[(threadIdx.x + 37 * n + blockIdx.x) % 1024] & BELOW_ONE;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
        uint4 a[8];
        unsigned lane = (threadIdx.x + round) % 32;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            unsigned address = base + i * 512 + (lane ^ (i * SWIZZLE)) * 16;
            if (LDMATRIX)
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                             : "=r"(a[i].x), "=r"(a[i].y), "=r"(a[i].z), "=r"(a[i].w) : "r"(address));
            else
                asm volatile("ld.shared::cta.v4.u32 {%0,%1,%2,%3}, [%4];"
                             : "=r"(a[i].x), "=r"(a[i].y), "=r"(a[i].z), "=r"(a[i].w) : "r"(address));
        }
#pragma unroll
        for (int i = 0; i < 8 * COLUMNS; ++i) {
            int step = i / (2 * COLUMNS), n = i / 2 % COLUMNS, row = i % 2;
            uint4 f = a[2 * step + row];
            unsigned* d = c[row][n];
            asm volatile("mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                         : "+r"(d[0]), "+r"(d[1])
                         : "r"(f.x), "r"(f.y), "r"(f.z), "r"(f.w), "r"(b[n]), "r"(b[(n + step + 1) % COLUMNS]));
        }
    }
    unsigned* own = out + (blockIdx.x * blockDim.x + threadIdx.x) * 4 * COLUMNS;
#pragma unroll
    for (int i = 0; i < 4 * COLUMNS; ++i) own[i] = c[i / (2 * COLUMNS)][i / 2 % COLUMNS][i % 2];
}

extern "C" __global__ void qkv(const unsigned* in, unsigned* out, int rounds) { project<12, false, 1>(in, out, rounds); }
extern "C" __global__ void inp_proj(const unsigned* in, unsigned* out, int rounds) { project<8, false, 3>(in, out, rounds); }
extern "C" __global__ void out_proj(const unsigned* in, unsigned* out, int rounds) { project<8, true, 1>(in, out, rounds); }
