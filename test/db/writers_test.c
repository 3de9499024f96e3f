/* The find-db when system calls fail, when writers die, and when many write at once. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/db/example.h"

/* ---- SQLite's system calls, with faults ---- */

enum call_kind { READS = 1, WRITES = 2, LOCKS = 4, OTHERS = 8, ALL_CALLS = 15 };

static struct sabotage {
    unsigned kinds;
    int countdown; /* to the first call that fails */
    int number;    /* for errno, or 0 to be killed there */
    bool lasts;    /* for all the later calls */
    bool has_struck;
} sabotage;

static bool fails(enum call_kind kind) {
    if (!(sabotage.kinds & kind) || sabotage.countdown-- > 0) return false;
    if (sabotage.number == 0) (void)raise(SIGKILL);
    if (!sabotage.lasts) sabotage.kinds = 0;
    sabotage.has_struck = true;
    errno = sabotage.number;
    return true;
}

static int faulty_open(const char *path, int flags, int mode) {
    return fails(OTHERS) ? -1 : open(path, flags, mode);
}
static int faulty_unlink(const char *path) { return fails(OTHERS) ? -1 : unlink(path); }
static int faulty_fstat(int file, struct stat *status) { return fails(OTHERS) ? -1 : fstat(file, status); }

static ssize_t faulty_pread(int file, void *bytes, size_t count, off_t offset) {
    return fails(READS) ? -1 : pread(file, bytes, count, offset);
}

/* A writer that is about to be killed gets half of its bytes out. */
static ssize_t faulty_pwrite(int file, const void *bytes, size_t count, off_t offset) {
    if ((sabotage.kinds & WRITES) && sabotage.countdown == 0 && sabotage.number == 0)
        assert_true(pwrite(file, bytes, count / 2, offset) >= 0);
    return fails(WRITES) ? -1 : pwrite(file, bytes, count, offset);
}

static int faulty_fcntl(int file, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return fails(LOCKS) ? -1 : fcntl(file, command, argument);
}

static void install_faulty_calls(void) {
    const struct {
        const char *name;
        sqlite3_syscall_ptr call;
    } calls[] = {
        {"open", (sqlite3_syscall_ptr)faulty_open},     {"unlink", (sqlite3_syscall_ptr)faulty_unlink},
        {"fstat", (sqlite3_syscall_ptr)faulty_fstat},   {"fcntl", (sqlite3_syscall_ptr)faulty_fcntl},
        {"pread", (sqlite3_syscall_ptr)faulty_pread},   {"pread64", (sqlite3_syscall_ptr)faulty_pread},
        {"pwrite", (sqlite3_syscall_ptr)faulty_pwrite}, {"pwrite64", (sqlite3_syscall_ptr)faulty_pwrite}};
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(system->xSetSystemCall(system, calls[i].name, calls[i].call), SQLITE_OK);
}

static void strike(struct sabotage with) {
    install_faulty_calls();
    sabotage = with;
}

/* Makes the first call of a write fail, then the second, and so on. Returns how many there were. */
static int fail_each_call(struct sabotage with, bool is_cured) {
    for (;; with.countdown++) {
        reopen(USER_DB, NULL);
        db.files[0].connection->wait_milliseconds = 1;
        set_batch(3);
        strike(with);
        (void)store_and_count();
        const bool has_struck = sabotage.has_struck;
        sabotage.kinds = 0;
        assert_in_range(warnings.count, 0, !is_cured);
        const bool warned = warnings.count > 0;

        reopen(USER_DB, NULL);
        assert_true(warned || count_records(&key) == 1);
        find_db_remove(&db, &key);
        set_batch(2);
        assert_int_equal(count_records(&key), 1);
        assert_file_is_whole();
        if (!has_struck) return with.countdown;
    }
}

static void a_full_disk_loses_only_the_new_record(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(fail_each_call((struct sabotage){WRITES, .number = ENOSPC, .lasts = true}, false) > 5);
    assert_true(fail_each_call((struct sabotage){WRITES, .number = EDQUOT, .lasts = true}, false) > 5);
}

static void a_failing_system_call_harms_no_file(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(fail_each_call((struct sabotage){ALL_CALLS, .number = EIO}, false) > 30);
    assert_true(fail_each_call((struct sabotage){READS, .number = EIO, .lasts = true}, false) > 3);
}

static void a_stale_handle_on_a_network_is_opened_again(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    assert_true(fail_each_call((struct sabotage){READS | WRITES, .number = ESTALE}, true) > 10);
}

static void a_file_system_without_locks_still_serves_a_system_db(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    reopen(sandbox_path("own.sqlite"), USER_DB);
    strike((struct sabotage){LOCKS, .number = ENOSYS, .lasts = true});
    const size_t count = store_and_count();
    sabotage.kinds = 0;
    assert_int_equal(count, 1);
    assert_one_warning(sandbox_path("own.sqlite"), "no working locks");
}

static void a_lock_service_that_is_down_costs_one_wait(void **state) {
    (void)state;
    find_db_write(&db, &key, &record);
    db.files[0].connection->wait_milliseconds = 1;
    strike((struct sabotage){LOCKS, .number = ENOLCK, .lasts = true});
    const size_t count = store_and_count();
    sabotage.kinds = 0;
    assert_true(count == 0 && db.files[0].connection->wait_milliseconds == 0);
    assert_one_warning(USER_DB, "locked");
    assert_file_is_whole();
}

/* ---- Death ---- */

static bool writes_until_killed(void *countdown) {
    strike((struct sabotage){ALL_CALLS, .countdown = *(int *)countdown});
    find_db_write(&db, &key, &record);
    return true;
}

static void a_writer_may_be_killed_at_any_system_call(void **state) {
    (void)state;
    for (size_t is_new = 0; is_new < 2; is_new++) {
        int countdown = 0;
        size_t journals = 0;
        for (bool survived = false; !survived; countdown++) {
            if (is_new)
                assert_int_equal(unlink(USER_DB), 0);
            else
                find_db_write(&db, &key, &record);
            survived = succeeds_in_child(writes_until_killed, &countdown);
            journals += count_files("user.sqlite-journal");
            assert_in_range(count_records(&key), survived || !is_new, 1);
            assert_int_equal(store_and_count(), 1);
            assert_int_equal(warnings.count, 0);
            assert_file_is_whole();
        }
        assert_true(countdown > 20 && journals > 5);
    }
}

/* ---- Crowds ---- */

enum { WRITERS = 32, EACH = 4 };

static int64_t batch_of(int writer, int index) { return 1 + writer * EACH + index; }

static _Noreturn void write_in_turn(int writer, bool is_doomed, atomic_int *committed) {
    unsigned seed = (unsigned)getpid();
    const int fatal = is_doomed ? rand_r(&seed) % EACH : EACH;
    for (int i = 0; i < EACH; i++) {
        /* Among its writes, and so while it holds the lock that the others wait for. */
        if (i == fatal) strike((struct sabotage){WRITES, .countdown = rand_r(&seed) % 16});
        set_batch(batch_of(writer, i));
        if (store_and_count() != 1) _exit(1);
        committed[writer]++;
    }
    if (is_doomed) (void)raise(SIGKILL);
    _exit(warnings.count);
}

static void of_32_writers_a_quarter_are_killed_and_nothing_is_lost(void **state) {
    (void)state;
    const size_t size = WRITERS * sizeof(atomic_int);
    atomic_int *committed = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(committed != MAP_FAILED);
    pid_t writers[WRITERS];
    for (int writer = 0; writer < WRITERS; writer++) {
        writers[writer] = fork();
        assert_true(writers[writer] >= 0);
        if (writers[writer] == 0) write_in_turn(writer, writer % 4 == 0, committed);
    }
    for (int writer = 0; writer < WRITERS; writer++) {
        int status = -1;
        assert_int_equal(waitpid(writers[writer], &status, 0), writers[writer]);
        assert_int_equal(status, writer % 4 == 0 ? SIGKILL : 0);
    }
    for (int writer = 0; writer < WRITERS; writer++)
        for (int i = 0; i < committed[writer]; i++) {
            set_batch(batch_of(writer, i));
            assert_int_equal(count_records(&key), 1);
        }
    assert_int_equal(warnings.count, 0);
    assert_file_is_whole();
    assert_int_equal(munmap(committed, size), 0);
}

static atomic_bool stops;

static void *read_until_stopped(void *misses) {
    while (!stops) {
        *(int *)misses += count_records(&key) != 1;
        usleep(100);
    }
    return NULL;
}

static bool writes_on_its_own_connection(void *batch) {
    const bool was_closed = db.files[0].connection->database.handle == NULL;
    set_batch(*(int64_t *)batch);
    return was_closed && store_and_count() == 1 && warnings.count == 0;
}

static void a_child_may_be_forked_while_a_thread_reads(void **state) {
    (void)state;
    enum { CHILDREN = 10 };
    find_db_write(&db, &key, &record);
    int misses = 0, successes = 0;
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, read_until_stopped, &misses), 0);
    for (int64_t batch = 3; batch < 3 + CHILDREN; batch++)
        successes += succeeds_in_child(writes_on_its_own_connection, &batch);
    stops = true;
    assert_int_equal(pthread_join(reader, NULL), 0);
    assert_true(misses == 0 && successes == CHILDREN);
    assert_int_equal(find_db_inspect(db.files).records, 1 + CHILDREN);
    assert_file_is_whole();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_DB(a_full_disk_loses_only_the_new_record),
        WITH_DB(a_failing_system_call_harms_no_file),
        WITH_DB(a_stale_handle_on_a_network_is_opened_again),
        WITH_DB(a_file_system_without_locks_still_serves_a_system_db),
        WITH_DB(a_lock_service_that_is_down_costs_one_wait),
        WITH_DB(a_writer_may_be_killed_at_any_system_call),
        WITH_DB(of_32_writers_a_quarter_are_killed_and_nothing_is_lost),
        WITH_DB(a_child_may_be_forked_while_a_thread_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
