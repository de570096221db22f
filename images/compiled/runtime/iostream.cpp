// Does for std::cout what stdio.c does for stdout, once sync_with_stdio(false) has given it a buffer of its own.

#include <iostream>

namespace {

// Flushes each of the first writes, so that a timeout loses none of a short output. A long one stays fast.
class EagerBuffer : public std::streambuf {
  public:
    explicit EagerBuffer(std::streambuf *target) : target(target) {}

  protected:
    std::streamsize xsputn(const char *text, std::streamsize length) override {
        const auto written = target->sputn(text, length);
        flush_if_early();
        return written;
    }

    int_type overflow(int_type character) override {
        if (character == traits_type::eof()) {
            return traits_type::not_eof(character);
        }
        const auto written = target->sputc(traits_type::to_char_type(character));
        flush_if_early();
        return written;
    }

    int sync() override { return target->pubsync(); }

  private:
    void flush_if_early() {
        if (eager_writes > 0) {
            eager_writes--;
            sync();
        }
    }

    std::streambuf *target;
    int eager_writes = 5000;
};

// Never freed, as std::cout is flushed after every destructor has run.
EagerBuffer *buffer = nullptr;

} // namespace

// The linker's --wrap sends the program's calls of std::ios_base::sync_with_stdio here.
extern "C" bool __real__ZNSt8ios_base15sync_with_stdioEb(bool sync);

extern "C" bool __wrap__ZNSt8ios_base15sync_with_stdioEb(bool sync) {
    const bool was_synced = __real__ZNSt8ios_base15sync_with_stdioEb(sync);
    if (was_synced && !sync) {
        buffer = new EagerBuffer(std::cout.rdbuf());
        std::cout.rdbuf(buffer);
    }
    return was_synced;
}

extern "C" void sandglass_flush_cout() {
    if (buffer) {
        buffer->pubsync();
    }
}
