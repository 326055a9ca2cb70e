/* One direction of a recurrent layer over all its steps, and its gradient.

   `states` is [part][step + 1][row][unit]. Part 0 has the hidden states, and the first of them lies before the steps'
   results, or after them if the layer runs backwards. Part 1 has an LSTM's cells, or a GRU's recurrent candidates. */

enum { RNN_RELU, RNN_TANH, GRU, LSTM }; /* mirrored in recurrence.py */

/* One step. `sums` is what the product with the recurrent weight gave, and `before` and `after` point into `states`. */
typedef struct {
    size mode, rows, units, width, part, sum_step, each;
    const float *sums, *inputs, *bias, *grads;
    float *before, *after, *gates, *for_inputs, *for_sums, *carried;
} Turn;

INLINE vec logistic(vec x) { return 1 / (1 + exponential(-x)); }

#define EACH_UNIT(t, item)                                                                   \
    for (size row = (item) * (t).each; row < least((t).rows, ((item) + 1) * (t).each); row++) \
        for (size unit = 0, left = (t).units, at = row * (t).units, gate = row * (t).width; left > 0; unit += LANES, left -= LANES, at += LANES, gate += LANES)

static int turn_item(const void *shared, size item) {
    const Turn t = *(const Turn *)shared;
    size gates = t.width / t.units;
    EACH_UNIT(t, item) {
        vec own[4] = {0}, sums[4] = {0}, hidden;
        UNROLLED(g, 4) if (g < gates) {
            sums[g] = load(t.sums + row * t.sum_step + g * t.units + unit, left) + load(t.bias + g * t.units + unit, left);
            own[g] = load(t.inputs + gate + g * t.units, left) + (t.mode == GRU && g == 2 ? (vec){0} : sums[g]);
        }
        if (t.mode == LSTM) {
            own[0] = logistic(own[0]), own[1] = logistic(own[1]), own[2] = hyperbolic_tangent(own[2]), own[3] = logistic(own[3]);
            vec cell = own[1] * load(t.before + t.part + at, left) + own[0] * own[2];
            store(t.after + t.part + at, left, cell), hidden = own[3] * hyperbolic_tangent(cell);
        } else if (t.mode == GRU) {
            own[0] = logistic(own[0]), own[1] = logistic(own[1]), own[2] = hyperbolic_tangent(own[2] + own[0] * sums[2]);
            store(t.after + t.part + at, left, sums[2]), hidden = own[2] + own[1] * (load(t.before + at, left) - own[2]);
        } else hidden = t.mode == RNN_TANH ? hyperbolic_tangent(own[0]) : at_least(all(0), own[0]);
        store(t.after + at, left, hidden);
        if (t.gates) UNROLLED(g, 4) if (g < gates) store(t.gates + gate + g * t.units, left, own[g]);
    }
    return 0;
}

/* `carried` is [part][row][unit]: what reaches the states before the step other than through the weight. */
static int turn_back_item(const void *shared, size item) {
    const Turn t = *(const Turn *)shared;
    size gates = t.width / t.units, area = t.rows * t.units;
    EACH_UNIT(t, item) {
        vec grad = load(t.grads + at, left) + load(t.sums + row * t.sum_step + unit, left) + load(t.carried + at, left), own[4] = {0}, found[4] = {0};
        UNROLLED(g, 4) if (g < gates) own[g] = load(t.gates + gate + g * t.units, left);
        if (t.mode == LSTM) {
            vec squashed = hyperbolic_tangent(load(t.after + t.part + at, left));
            vec cell = load(t.grads + t.part + at, left) + load(t.carried + area + at, left) + grad * own[3] * (1 - squashed * squashed);
            found[0] = cell * own[2] * own[0] * (1 - own[0]), found[1] = cell * load(t.before + t.part + at, left) * own[1] * (1 - own[1]);
            found[2] = cell * own[0] * (1 - own[2] * own[2]), found[3] = grad * squashed * own[3] * (1 - own[3]);
            store(t.carried + area + at, left, cell * own[1]);
        } else if (t.mode == GRU) {
            found[2] = grad * (1 - own[1]) * (1 - own[2] * own[2]);
            found[0] = found[2] * load(t.after + t.part + at, left) * own[0] * (1 - own[0]);
            found[1] = grad * (load(t.before + at, left) - own[2]) * own[1] * (1 - own[1]);
            store(t.carried + at, left, grad * own[1]);
            UNROLLED(g, 3) store(t.for_sums + gate + g * t.units, left, g == 2 ? found[2] * own[0] : found[g]);
        } else {
            vec hidden = load(t.after + at, left);
            found[0] = t.mode == RNN_TANH ? grad * (1 - hidden * hidden) : choose(hidden <= 0, all(0), grad);
        }
        UNROLLED(g, 4) if (g < gates) store(t.for_inputs + gate + g * t.units, left, found[g]);
    }
    return 0;
}

/* The product of each step, which lacks only its left operand. Unless there are few rows, the weight is packed once. */
static Product steady_product(Call *call, size rows, size depth, size columns, Matrices weight) {
    size panels = parts(columns, PANEL);
    Product p = {{NULL, 0, depth, 1}, weight, 1, rows, depth, columns, claim(call, rows * panels * PANEL), PANEL, panels * PANEL, 0, UNCHANGED};
    if (rows <= ROWS) return p;
    float *packed = claim(call, panels * depth * PANEL);
    EACH(panel, panels) pack(&weight, weight.data + panel * PANEL * weight.column_step, depth, columns - panel * PANEL, PANEL, packed + panel * depth * PANEL);
    p.right = (Matrices){packed, depth * PANEL, PANEL, 1}, p.batch = panels, p.columns = PANEL;
    return p;
}

static Turn turn_of(const Call *call, const Array *states, const Product *p) {
    size rows = states->shape[2], units = states->shape[3];
    return (Turn){call->settings[0], rows, units, call->in[WEIGHT].shape[0], states->shape[1] * rows * units, p->row_step, parts(256, units), p->output};
}

/* Inputs: each step's product with the input weight, the recurrent weight and bias, and the first states.
   Outputs: the states and, for the gradient, the gates. Settings: the mode, and whether it runs backwards. */
static void do_recur(Call *call) {
    Array *states = output(call, 0, NULL);
    size steps = states->shape[1] - 1, units = states->shape[3], area = states->shape[2] * units, backwards = call->settings[1];
    Product p = steady_product(call, states->shape[2], units, call->in[WEIGHT].shape[0], (Matrices){plain(call, call->in + WEIGHT).data, 0, 1, units});
    Turn t = turn_of(call, states, &p);
    const float *inputs = plain(call, call->in).data;
    float *gates = call->outputs > 1 ? output(call, 1, NULL)->data : NULL;
    t.bias = plain(call, call->in + BIAS).data, t.after = states->data + backwards * steps * area;
    EACH(part, call->inputs - 3) copy_run(t.after + part * t.part, plain(call, call->in + 3 + part).data, area);
    EACH(turn, steps) {
        size at = (backwards ? steps - 1 - turn : turn) * t.rows * t.width;
        p.left.data = t.before = t.after, t.after += backwards ? -area : area;
        t.inputs = inputs + at, t.gates = gates ? gates + at : NULL;
        multiply_all(call, p);
        share_out(call, turn_item, &t, parts(t.rows, t.each), 4 * t.rows * t.width);
    }
}

/* Inputs: the states' gradient, the recurrent weight, the states and the gates.
   Outputs: the gradients of the first states, of the input products and, for a GRU, of the recurrent ones. */
static void do_recur_gradient(Call *call) {
    const Array *states = call->in + 2;
    size steps = states->shape[1] - 1, units = states->shape[3], area = states->shape[2] * units, backwards = call->settings[1];
    Product p = steady_product(call, states->shape[2], call->in[WEIGHT].shape[0], units, (Matrices){plain(call, call->in + WEIGHT).data, 0, units, 1});
    Turn t = turn_of(call, states, &p);
    const float *grads = plain(call, call->in).data;
    float *for_inputs = output(call, 1, NULL)->data, *for_sums = t.mode == GRU ? output(call, 2, NULL)->data : for_inputs;
    t.carried = output(call, 0, NULL)->data, t.before = states->data + !backwards * steps * area;
    fill_run(t.carried, 0, count_of(call->out)), fill_run(p.output, 0, t.rows * t.sum_step);
    EACH(turn, steps) {
        size at = (backwards ? turn : steps - 1 - turn) * t.rows * t.width;
        t.after = t.before, t.before += backwards ? area : -area, t.grads = grads + (t.after - states->data);
        t.gates = call->in[3].data + at, t.for_inputs = for_inputs + at, p.left.data = t.for_sums = for_sums + at;
        share_out(call, turn_back_item, &t, parts(t.rows, t.each), 2 * t.rows * t.width);
        multiply_all(call, p);
    }
    EACH(row, t.rows) add_run(t.carried + row * units, t.sums + row * t.sum_step, units);
}
