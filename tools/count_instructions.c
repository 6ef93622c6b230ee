/* A QEMU plugin for count_instructions.py. Each getppid call of the guest is a mark, at which it
   prints the running total of instructions. Debian ships no qemu-plugin.h, so what is used of
   version 1 of that interface (QEMU 7.2) is declared here. */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

typedef uint64_t Plugin;
typedef struct Block Block;
enum { INLINE_ADD = 0, AARCH64_GETPPID = 173 };

size_t qemu_plugin_tb_n_insns(const Block *);
void qemu_plugin_register_vcpu_tb_exec_inline(Block *, int operation, void *to, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, void (*)(Plugin, Block *));
void qemu_plugin_register_vcpu_syscall_cb(Plugin, void (*)(Plugin, unsigned, int64_t));

int qemu_plugin_version = 1;
static uint64_t total;

static void count_when_run(Plugin plugin, Block *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &total, qemu_plugin_tb_n_insns(block));
}

static void print_at_mark(Plugin plugin, unsigned core, int64_t call) {
    if (call == AARCH64_GETPPID) fprintf(stderr, "instructions so far: %" PRIu64 "\n", total);
}

int qemu_plugin_install(Plugin plugin) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, count_when_run);
    qemu_plugin_register_vcpu_syscall_cb(plugin, print_at_mark);
    return 0;
}
