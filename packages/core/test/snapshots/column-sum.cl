#pragma OPENCL FP_CONTRACT OFF
typedef struct __attribute__((aligned(8))) {
  ulong arg6;
  ulong arg7;
  uint arg0;
  uint arg1;
  uint arg2;
  uint arg3;
  uint arg4;
  uint arg5;
  uint arg8;
  uint arg9;
} ParameterStruct;
float custos_from_f16(uint word) {
  const ushort bits = (ushort)word;
  return vload_half(0, (const __private half*)&bits);
}
uint custos_to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (__private half*)&bits);
  return bits;
}
__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void custos_reduce(__global const void* b0, __global void* b1, const ParameterStruct p) {
  __local uint s74[256] __attribute__((aligned(16)));
  const uint v0 = ((uint)get_local_id(0));
  const uint v1 = ((v0 / 32u) % 8u);
  const uint v2 = ((uint)get_group_id(1)) * p.arg0 + ((uint)get_group_id(0));
  if (v2 >= p.arg1) {
    return;
  }
  const uint v3 = v2 * 32u + (v0 % 32u);
  const bool v4 = v3 < p.arg2;
  const uint v5 = ((v4) ? v3 : 0u);
  const uint v6 = 0u * p.arg4 + v1;
  const uint v7 = (((p.arg3 < (0u * p.arg4 + p.arg4))) ? p.arg3 : (0u * p.arg4 + p.arg4));
  float m8 = 0.0f;
  for (uint n9 = v6; n9 < v7; n9 += 64u) {
    const uint v10 = n9;
    const bool v11 = v10 < v7;
    const uint v12 = ((v11) ? v10 : 0u);
    const uint v13 = (n9 + 8u);
    const bool v14 = v13 < v7;
    const uint v15 = ((v14) ? v13 : 0u);
    const uint v16 = (n9 + 16u);
    const bool v17 = v16 < v7;
    const uint v18 = ((v17) ? v16 : 0u);
    const uint v19 = (n9 + 24u);
    const bool v20 = v19 < v7;
    const uint v21 = ((v20) ? v19 : 0u);
    const uint v22 = (n9 + 32u);
    const bool v23 = v22 < v7;
    const uint v24 = ((v23) ? v22 : 0u);
    const uint v25 = (n9 + 40u);
    const bool v26 = v25 < v7;
    const uint v27 = ((v26) ? v25 : 0u);
    const uint v28 = (n9 + 48u);
    const bool v29 = v28 < v7;
    const uint v30 = ((v29) ? v28 : 0u);
    const uint v31 = (n9 + 56u);
    const bool v32 = v31 < v7;
    const uint v33 = ((v32) ? v31 : 0u);
    const uint v34 = v5 + v12 * p.arg5;
    const uint v35 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v34)));
    const float v36 = custos_from_f16(v35);
    const uint v37 = v5 + v15 * p.arg5;
    const uint v38 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v37)));
    const float v39 = custos_from_f16(v38);
    const uint v40 = v5 + v18 * p.arg5;
    const uint v41 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v40)));
    const float v42 = custos_from_f16(v41);
    const uint v43 = v5 + v21 * p.arg5;
    const uint v44 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v43)));
    const float v45 = custos_from_f16(v44);
    const uint v46 = v5 + v24 * p.arg5;
    const uint v47 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v46)));
    const float v48 = custos_from_f16(v47);
    const uint v49 = v5 + v27 * p.arg5;
    const uint v50 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v49)));
    const float v51 = custos_from_f16(v50);
    const uint v52 = v5 + v30 * p.arg5;
    const uint v53 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v52)));
    const float v54 = custos_from_f16(v53);
    const uint v55 = v5 + v33 * p.arg5;
    const uint v56 = (*((__global ushort*)((__global char*)b0 + p.arg6 * 2) + (int)(v55)));
    const float v57 = custos_from_f16(v56);
    const float v58 = ((v11) ? v36 : 0.0f);
    const float v59 = ((v14) ? v39 : 0.0f);
    const float v60 = ((v17) ? v42 : 0.0f);
    const float v61 = ((v20) ? v45 : 0.0f);
    const float v62 = ((v23) ? v48 : 0.0f);
    const float v63 = ((v26) ? v51 : 0.0f);
    const float v64 = ((v29) ? v54 : 0.0f);
    const float v65 = ((v32) ? v57 : 0.0f);
    const float v66 = (v58 + v59);
    const float v67 = (v60 + v61);
    const float v68 = (v66 + v67);
    const float v69 = (v62 + v63);
    const float v70 = (v64 + v65);
    const float v71 = (v69 + v70);
    const float v72 = (v68 + v71);
    const float v73 = (m8 + v72);
    m8 = v73;
  }
  const uint v75 = (v0 / 32u) % 8u;
  s74[v0] = as_uint(m8);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint v76 = v0 - v75 * 32u;
  const float v77 = as_float(s74[v76 + 0u]);
  const float v78 = as_float(s74[v76 + 32u]);
  const float v79 = as_float(s74[v76 + 64u]);
  const float v80 = as_float(s74[v76 + 96u]);
  const float v81 = as_float(s74[v76 + 128u]);
  const float v82 = as_float(s74[v76 + 160u]);
  const float v83 = as_float(s74[v76 + 192u]);
  const float v84 = as_float(s74[v76 + 224u]);
  const float v85 = (v77 + v78);
  const float v86 = (v79 + v80);
  const float v87 = (v85 + v86);
  const float v88 = (v81 + v82);
  const float v89 = (v83 + v84);
  const float v90 = (v88 + v89);
  const float v91 = (v87 + v90);
  if (v4 && v1 == 0u) {
    const uint v92 = v5;
    if (v4) {
      *((__global ushort*)((__global char*)b1 + p.arg7 * 2) + (int)(v92)) = (ushort)(custos_to_f16(v91));
    }
  }
}
