/* What the warps of a block wait for besides barriers: mbarriers, and each other's registers. */
#include "test/stand-in/emulator/shared.h"

static struct mbarrier {
    int rank, address;
    int arrivals, pending; /* of a phase, and of what is left of this one */
    int bytes;             /* that are expected; less than 0 if some have come early */
    uint32_t phases;       /* that have ended */
    struct clock arrived, ended;
} mbarriers[MAX_MBARRIERS];

static int mbarrier_count;

/* For each thread. */
static int registers[MAX_WARPS], spare_registers[MAX_RANKS];

void mbarriers_start(void) {
    mbarrier_count = spare_registers[0] = spare_registers[1] = 0;
    for (int warp = 0; warp < MAX_WARPS; warp++) registers[warp] = 65536 / running->threads / 8 * 8;
}

static void init(int address, int arrivals) {
    if (mbarrier_count == MAX_MBARRIERS)
        block_fault(EMULATOR_BAD_LAUNCH, "there are over %d mbarriers", MAX_MBARRIERS);
    (void)shared_touch(address, sizeof(uint64_t), true);
    mbarriers[mbarrier_count++] = (struct mbarrier){machine.rank, address, arrivals, .pending = arrivals};
}

static struct mbarrier *find(int rank, int address) {
    shared_check_mbarrier(rank, address);
    for (int i = mbarrier_count - 1; i >= 0; i--)
        if (mbarriers[i].rank == rank && mbarriers[i].address == address) return &mbarriers[i];
    block_fault(EMULATOR_BAD_OPERAND, "there is no mbarrier at %d", address);
}

static void settle(struct mbarrier *mbarrier) {
    if (mbarrier->pending > 0 || mbarrier->bytes != 0) return;
    mbarrier->pending = mbarrier->arrivals;
    mbarrier->ended = mbarrier->arrived;
    mbarrier->ended.phases[mbarrier - mbarriers] = ++mbarrier->phases;
}

static void arrive(int address, int rank, int expected_bytes) {
    struct mbarrier *mbarrier = find(rank, address);
    if (mbarrier->pending-- == 0)
        block_fault(EMULATOR_BAD_OPERAND, "the mbarrier at %d has an arrival too many", address);
    mbarrier->bytes += expected_bytes;
    clock_merge(&mbarrier->arrived, shared_clock());
    settle(mbarrier);
}

int mbarrier_current(int rank, int address, uint32_t *phases) {
    const struct mbarrier *mbarrier = find(rank, address);
    *phases = mbarrier->phases + 1;
    return (int)(mbarrier - mbarriers);
}

void mbarrier_count_bytes(int number, int bytes) {
    mbarriers[number].bytes -= bytes;
    settle(&mbarriers[number]);
}

struct wait {
    int address, parity;
};

static void try_waiting(void *const *operands) {
    const struct wait *wait = operands[0];
    const struct mbarrier *mbarrier = find(machine.rank, wait->address);
    if ((int)(mbarrier->phases & 1) == wait->parity)
        block_retry();
    else
        clock_merge(shared_clock(), &mbarrier->ended);
}

static void wait_for_phase(int address, int parity) {
    block_meet(try_waiting, &(struct wait){address, parity});
}

static void try_trading(void *const *operands) {
    const int count = *(const int *)operands[0], more = count - registers[running_warp];
    if (count % 8 != 0 || count < 24 || count > 256)
        block_fault(EMULATOR_BAD_OPERAND, "a thread cannot have %d registers", count);
    if (more > spare_registers[machine.rank]) {
        block_retry();
        return;
    }
    spare_registers[machine.rank] -= more;
    registers[running_warp] = count;
}

static void set_registers(int count) { block_meet(try_trading, &count); }

void mbarriers_install(struct machine *into) {
    into->mbarrier_init = init;
    into->mbarrier_arrive = arrive;
    into->mbarrier_wait = wait_for_phase;
    into->set_registers = set_registers;
}
