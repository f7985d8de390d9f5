// Preloading this library makes a process see a processor that has no AVX-512 and no AMX.
//
// XLA's flag for that reaches only the code that XLA compiles. Its matrix products come from a
// library that asks the processor itself, with the CPUID instruction. So Linux is told to turn
// each CPUID into a signal, and the handler answers in the processor's place.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

// The setting belongs to one thread, and the threads that it starts inherit it.
static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer_cpuid(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const unsigned char* instruction = (const unsigned char*)registers[REG_RIP];
  if (info->si_code != SI_KERNEL || instruction[0] != 0x0f || instruction[1] != 0xa2) {
    signal(number, SIG_DFL);  // This is a real fault, which will now happen again and end the process.
    return;
  }
  unsigned leaf = registers[REG_RAX];
  unsigned subleaf = registers[REG_RCX];
  unsigned eax, ebx, ecx, edx;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  allow_cpuid(0);

  if (leaf == 7 && subleaf == 0) {
    ebx &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
    ecx &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
    edx &= ~(bit_AVX512VP2INTERSECT | bit_AVX512FP16 | bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8);
  }
  if (leaf == 7 && subleaf == 1) {
    const unsigned avx10 = 1u << 19;
    eax &= ~bit_AVX512BF16;
    edx &= ~avx10;
  }
  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx;
  registers[REG_RCX] = ecx;
  registers[REG_RDX] = edx;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
  struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) != 0 || allow_cpuid(0) != 0) {
    perror("cannot hide AVX-512, which needs cpuid_fault among the flags in /proc/cpuinfo");
    exit(1);
  }
}
