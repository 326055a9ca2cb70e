/* Runs a list of instructions, so that a whole region of a graph costs one call from Python. code.py writes them.

   The arrays that instructions pass on are kept in a frame. A backward pass starts from the frame of its forward pass. */

/* code.py reads the names from this list. */
#define KERNELS(K)                                                                                                   \
    K(input) K(copy) K(fill) K(broadcast) K(permute) K(reshape) K(slice) K(join) K(scatter) K(map) K(reduce)         \
    K(moments) K(softmax) K(indices) K(take) K(put) K(pick) K(unpick) K(product) K(pool) K(unpool) K(convolve)       \
    K(deconvolve) K(weight_gradient) K(normalize) K(normalize_gradient) K(resize) K(anchors) K(survivors) K(detections)\
    K(recur) K(recur_gradient) K(mix_planes)

#define ADDRESS(name) do_##name,
static void (*const kernels[])(Call *) = {KERNELS(ADDRESS)};

/* After it come the inputs' slots; each output's slot, shape and home; the numbers; the slots to empty; the settings. */
typedef struct { int32_t length, kernel, inputs, outputs, numbers, emptied; } Header;
typedef struct { size slots; Array arrays[]; } Frame;
typedef struct { const size *shapes; const double *numbers; float *const *homes; size threads; } Tables;

void close_frame(Frame *frame) {
    EACH(slot, frame->slots) release(frame->arrays[slot].block);
    free(frame);
}

static void free_blocks(Call *call) {
    for (Block *block = call->blocks, *next; block; block = next) next = block->next, release(block);
    call->blocks = NULL;
}

static void execute_one(Frame *frame, const Header *now, const Tables *tables, Call *call) {
    const int32_t *slots = (const int32_t *)(now + 1), *results = slots + now->inputs, *places = results + 3 * now->outputs;
    Array in[now->inputs + 1], out[now->outputs];
    float *homes[now->outputs];
    double numbers[now->numbers + 1];
    EACH(i, now->inputs) in[i] = slots[i] < 0 ? (Array){0} : frame->arrays[slots[i]];
    EACH(i, now->outputs) {
        const size *shape = tables->shapes + results[3 * i + 1];
        out[i].rank = *shape, homes[i] = results[3 * i + 2] < 0 ? NULL : tables->homes[results[3 * i + 2]];
        EACH(axis, *shape) out[i].shape[axis] = shape[1 + axis];
    }
    EACH(i, now->numbers) numbers[i] = tables->numbers[places[i]];
    numbers[now->numbers] = 0;
    *call = (Call){in, out, homes, now->inputs, now->outputs, places + now->numbers + now->emptied, numbers, tables->threads, NULL, call->escape};
    kernels[now->kernel](call);
    EACH(i, now->outputs) {
        if (homes[i] && out[i].data != homes[i]) out[i] = copied(call, out + i, NULL, homes[i]);
        retain(out[i].block);
        frame->arrays[results[3 * i]] = out[i];
    }
    free_blocks(call);
    EACH(i, now->emptied) {
        Array *x = frame->arrays + places[now->numbers + i];
        release(x->block), x->block = NULL;
    }
}

static __attribute__((noinline)) int execute_all(Frame *frame, const int32_t *code, const Tables *tables, Call *call) {
    if (setjmp(*call->escape)) return free_blocks(call), 1;
    for (; *code; code += *code) execute_one(frame, (const Header *)code, tables, call);
    return 0;
}

enum { KEEPS_FRAME = 1, USES_UP_EARLIER = 2 };

/* Returns the frame if it is kept, or else 1; and 0 if memory ran out. */
uintptr_t execute(const int32_t *code, size slots, const size *shapes, const double *numbers, float *const *homes,
                  Frame *earlier, size flags, size threads) {
    Frame *frame = malloc(sizeof *frame + slots * sizeof(Array));
    if (!frame) return 0;
    frame->slots = slots;
    EACH(slot, slots) frame->arrays[slot].block = NULL;
    EACH(slot, earlier ? earlier->slots : 0) {
        frame->arrays[slot] = earlier->arrays[slot];
        if (flags & USES_UP_EARLIER) earlier->arrays[slot].block = NULL;
        else retain(frame->arrays[slot].block);
    }
    jmp_buf escape;
    Call call = {.escape = &escape};
    int failed = execute_all(frame, code, &(Tables){shapes, numbers, homes, threads}, &call);
    if (!failed && flags & KEEPS_FRAME) return (uintptr_t)frame;
    return close_frame(frame), !failed;
}
