typedef struct __attribute__((aligned(8))) {
  unsigned long long arg6;
  unsigned long long arg7;
  unsigned arg0;
  unsigned arg1;
  unsigned arg2;
  unsigned arg3;
  unsigned arg4;
  unsigned arg5;
  unsigned arg8;
  unsigned arg9;
} ParameterStruct;
static __device__ __forceinline__ float custos_max(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r;
#else
  return a != a || b != b ? a + b : fmaxf(a, b);
#endif
}
extern "C" __global__ void __launch_bounds__(256) custos_reduce(const void* b0, void* b1, const ParameterStruct p) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  const unsigned v0 = threadIdx.x;
  const unsigned v1 = ((v0 / 1u) % 8u);
  const unsigned v2 = blockIdx.y * p.arg0 + blockIdx.x;
  if (v2 >= p.arg1) {
    return;
  }
  const unsigned v3 = v2 * 32u + (v0 / 8u);
  const bool v4 = v3 < p.arg2;
  const unsigned v5 = ((v4) ? v3 : 0u);
  const unsigned v6 = 0u * p.arg4 + v1;
  const unsigned v7 = (((p.arg3 < (0u * p.arg4 + p.arg4))) ? p.arg3 : (0u * p.arg4 + p.arg4));
  float m8 = __uint_as_float(0xff800000u);
  const unsigned v9 = v6;
  const bool v10 = v9 < v7;
  const unsigned v11 = ((v10) ? v9 : 0u);
  const unsigned v12 = v11 * 2u;
  const unsigned v13 = v5 * p.arg5 + v12;
  const uint2 v14 = *(uint2*)((unsigned*)((char*)b0 + p.arg6 * 4) + (int)(v13));
  const float v15 = __uint_as_float(v14.x);
  const float v16 = __uint_as_float(v14.y);
  const float v17 = custos_max(v15, v16);
  const float v18 = ((v10) ? v17 : __uint_as_float(0xff800000u));
  const float v19 = custos_max(m8, v18);
  m8 = v19;
  const unsigned v20 = __shfl_xor_sync(0xffffffffu, __float_as_uint(m8), 1u);
  const unsigned v21 = v20;
  const float v22 = __uint_as_float(v21);
  const float v23 = custos_max(m8, v22);
  const unsigned v24 = __shfl_xor_sync(0xffffffffu, __float_as_uint(v23), 2u);
  const unsigned v25 = v24;
  const float v26 = __uint_as_float(v25);
  const float v27 = custos_max(v23, v26);
  const unsigned v28 = __shfl_xor_sync(0xffffffffu, __float_as_uint(v27), 4u);
  const unsigned v29 = v28;
  const float v30 = __uint_as_float(v29);
  const float v31 = custos_max(v27, v30);
  float m32 = 0.0f;
  const float v33 = (v31 - v15);
  const float v34 = (v31 - v16);
  const float v35 = (v33 + v34);
  const float v36 = ((v10) ? v35 : 0.0f);
  const float v37 = (m32 + v36);
  m32 = v37;
  const unsigned v38 = __shfl_xor_sync(0xffffffffu, __float_as_uint(m32), 1u);
  const unsigned v39 = v38;
  const float v40 = __uint_as_float(v39);
  const float v41 = (m32 + v40);
  const unsigned v42 = __shfl_xor_sync(0xffffffffu, __float_as_uint(v41), 2u);
  const unsigned v43 = v42;
  const float v44 = __uint_as_float(v43);
  const float v45 = (v41 + v44);
  const unsigned v46 = __shfl_xor_sync(0xffffffffu, __float_as_uint(v45), 4u);
  const unsigned v47 = v46;
  const float v48 = __uint_as_float(v47);
  const float v49 = (v45 + v48);
  const float v50 = (v33 + v49);
  const float v51 = (v34 + v49);
  if ((v4 && v10)) {
    *(uint2*)((unsigned*)((char*)b1 + p.arg7 * 4) + (int)(v13)) = make_uint2(__float_as_uint(v50), __float_as_uint(v51));
  }
}
