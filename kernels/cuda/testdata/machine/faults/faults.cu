// Kernels with planted faults, and their mended forms, for scripts/machine-code-test.sh.
// Each runs as 4 blocks of 64 threads. x has 256 floats, and counter starts at 0.
#define KERNEL(name) extern "C" __global__ void name(float* x, unsigned* counter, int one)

__device__ inline int thread() { return threadIdx.x; }
__device__ inline int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Addresses.

KERNEL(misaligned_vector) {
  float4 v = *reinterpret_cast<float4*>(x + one);
  if (global_thread() == 0) x[9] = v.x + v.y + v.z + v.w;
}

KERNEL(read_past_the_end) {
  float value = x[global_thread() + one];
  if (value < 0) *counter = 1;
}

KERNEL(write_past_the_end) { x[global_thread() + one] = 1; }

KERNEL(shared_overrun) {
  __shared__ float tile[64];
  tile[thread() + one] = 1;
  __syncthreads();
  x[global_thread()] = tile[thread() + one];
}

KERNEL(shared_unwritten) {
  __shared__ float tile[64];
  if (thread() < 63) tile[thread()] = 1;
  __syncthreads();
  x[global_thread()] = tile[63 - thread()];
}

KERNEL(stack_overrun) {
  float values[100];
  for (int i = 0; i < 100 * one; i++) values[i] = x[i];
  if (values[one + 99] < 0) *counter = 1;
}

KERNEL(read_only_load_of_a_write) {
  x[global_thread()] = 1;
  __syncthreads();
  int zero = *static_cast<volatile unsigned*>(counter);  // This keeps the load below the barrier.
  if (__ldg(x + global_thread() + zero) < 0) *counter = 1;
}

// Barriers, and races within a block.

KERNEL(barrier_of_one_warp) {
  if (thread() < 32) __syncthreads();
  x[global_thread()] = 1;
}

KERNEL(barrier_of_half_a_warp) {
  if (thread() % 2) return;
  __syncthreads();
  x[global_thread()] = 1;
}

// Each thread passes a value to a partner, twice.
template <typename Before, typename After>
__device__ inline void swap_twice(float* x, int distance, Before before_reading, After after_reading) {
  __shared__ volatile float tile[64];
  float value = x[global_thread()];
  for (int round = 0; round < 2; round++) {
    tile[thread()] = value;
    before_reading();
    value += tile[thread() ^ distance];
    after_reading();
  }
  x[global_thread()] = value;
}

#define BLOCK [] { __syncthreads(); }
#define WARP [] { __syncwarp(); }
#define NOBODY [] {}

KERNEL(swap_between_warps) { swap_twice(x, 32, BLOCK, BLOCK); }
KERNEL(swap_between_lanes) { swap_twice(x, 1, WARP, WARP); }
KERNEL(no_barrier_before_reading) { swap_twice(x, 1, NOBODY, BLOCK); }
KERNEL(no_barrier_before_writing) { swap_twice(x, 1, BLOCK, NOBODY); }
KERNEL(warp_barrier_between_warps) { swap_twice(x, 32, BLOCK, WARP); }

KERNEL(two_threads_write) { x[global_thread() / 2] = thread(); }
KERNEL(neighbouring_halves) { reinterpret_cast<unsigned short*>(x)[global_thread()] = thread(); }
KERNEL(two_threads_write_a_half) { reinterpret_cast<unsigned short*>(x)[global_thread() / 2] = thread(); }

// Races between blocks. In the order in which the interpreter runs them, each would give the intended result.

KERNEL(two_blocks_write) { x[thread()] = 1; }

KERNEL(block_reads_another_blocks_write) {
  if (blockIdx.x > 0) x[global_thread()] = x[thread()];
  if (blockIdx.x == 0) x[thread()] = 1;
}

KERNEL(block_writes_over_another_blocks_read) {
  float first = x[thread()];
  if (blockIdx.x == 3) x[thread()] = first + 1;
  if (first < 0) *counter = 1;
}

// Each block writes a value, and the last one to finish adds them up.
__device__ inline void finish_sum(float* x, unsigned* counter, bool writer_fences, bool reader_fences) {
  __shared__ bool last;
  if (thread() == 40) x[blockIdx.x] = blockIdx.x;
  if (writer_fences) __threadfence();
  __syncthreads();
  if (thread() == 0) last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  if (reader_fences) __threadfence();
  x[64 + thread()] = x[0] + x[1] + x[2] + x[3];
}

KERNEL(last_block_sums) { finish_sum(x, counter, true, true); }
KERNEL(no_fence_after_writing) { finish_sum(x, counter, false, true); }
KERNEL(no_fence_before_reading) { finish_sum(x, counter, true, false); }

// Instructions that have no rule. The kernel is refused even though they would not run.

KERNEL(unknown_instruction) {
  if (!one) __nanosleep(1);
}

KERNEL(unknown_modifier) {
  if (!one) x[0] = __sinf(x[0]);
}

KERNEL(floating_point_atomic) { atomicAdd(x, 1.0f); }

// Results, of which run.cc prints the sum. x[i] starts as i.

KERNEL(shuffles) {
  float value = x[global_thread()];
  if (thread() % 3 == 0) value = 1 / (1 / value);  // The lanes part, and must meet again.
  value = rintf(value);
  float next = __shfl_down_sync(~0u, value, one, 8);
  float previous = __shfl_up_sync(~0u, value, 2 * one, 16);
  float fifth = __shfl_sync(~0u, value, 4 * one, 8);
  float mirrored = __shfl_xor_sync(~0u, value, 31 * one);
  int odd = __popc(__ballot_sync(~0u, thread() % 2));
  x[global_thread()] = (next - previous + fifth) * (thread() % 5) + mirrored * (thread() % 3) + odd;
}

KERNEL(ten_multiply_adds) {
  float value = x[global_thread()];
  for (int i = 0; i < 10 * one; i++) value = fmaf(value, one, 2);
  x[global_thread()] = value;
}
