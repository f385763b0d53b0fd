typedef struct __attribute__((aligned(8))) {
  unsigned long long arg3;
  unsigned long long arg4;
  unsigned long long arg5;
  unsigned arg0;
  unsigned arg1;
  unsigned arg2;
  unsigned arg6;
  unsigned arg7;
  unsigned arg8;
} ParameterStruct;
extern "C" __global__ void __launch_bounds__(256) custos_map(const void* b0, const void* b1, void* b2, const ParameterStruct p) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  const unsigned v0 = threadIdx.x;
  const unsigned v1 = blockIdx.y * p.arg1 + blockIdx.x;
  if (v1 >= p.arg2) {
    return;
  }
  const unsigned v2 = v1 * 256u + v0;
  const unsigned v3 = v2;
  const bool v4 = v3 < p.arg0;
  const unsigned v5 = ((v4) ? v3 : 0u);
  const unsigned v6 = v5 * 4u;
  const unsigned v7 = v6;
  const uint4 v8 = *(uint4*)((unsigned*)((char*)b0 + p.arg3 * 4) + (int)(v7));
  const float v9 = __uint_as_float(v8.x);
  const float v10 = __uint_as_float(v8.y);
  const float v11 = __uint_as_float(v8.z);
  const float v12 = __uint_as_float(v8.w);
  const uint4 v13 = *(uint4*)((unsigned*)((char*)b1 + p.arg4 * 4) + (int)(v7));
  const float v14 = __uint_as_float(v13.x);
  const float v15 = __uint_as_float(v13.y);
  const float v16 = __uint_as_float(v13.z);
  const float v17 = __uint_as_float(v13.w);
  const float v18 = (v9 + v14);
  const float v19 = (v10 + v15);
  const float v20 = (v11 + v16);
  const float v21 = (v12 + v17);
  if (v4) {
    *(uint4*)((unsigned*)((char*)b2 + p.arg5 * 4) + (int)(v7)) = make_uint4(__float_as_uint(v18), __float_as_uint(v19), __float_as_uint(v20), __float_as_uint(v21));
  }
  const unsigned v22 = p.arg6 + v0;
  if ((blockIdx.x | blockIdx.y) == 0u) {
    for (unsigned n23 = v22; n23 < p.arg7; n23 += 256u) {
      const unsigned v24 = n23;
      const unsigned v25 = (*((unsigned*)((char*)b0 + p.arg3 * 4) + (int)(v24)));
      const float v26 = __uint_as_float(v25);
      const unsigned v27 = (*((unsigned*)((char*)b1 + p.arg4 * 4) + (int)(v24)));
      const float v28 = __uint_as_float(v27);
      const float v29 = (v26 + v28);
      *((unsigned*)((char*)b2 + p.arg5 * 4) + (int)(v24)) = (unsigned)(__float_as_uint(v29));
    }
  }
}
