// Sums the gradients of each row of a table, and updates that row by Adagrad.

// Updates kCount vectors of a row, from `column` on. Their sums stay in registers while the group's slots are read.
template <uint32_t kCount>
TKD_INLINE void update_part(const Update& work, uint32_t first_slot, uint32_t id, uint32_t column, uint32_t floats) {
    const uint32_t* const next = work.groups->next.data();
    const float* const* const gradients = work.groups->gradients.data();
    Vec gradient[kCount] = {};
    for (uint32_t slot = first_slot; slot != RowGroups::kEnd; slot = next[slot])
        TKD_UNROLLED for (uint32_t j = 0; j < kCount; ++j) gradient[j] =
            gradient[j] + load(gradients[slot] + column + j * kLanes, floats);
    TKD_UNROLLED for (uint32_t j = 0; j < kCount; ++j, column += kLanes) {
        Vec weight = gradient[j];
        if (work.sums.data) {
            const Vec sum = multiply_add(gradient[j], gradient[j], load(work.sums[id] + column, floats));
            store(work.sums[id] + column, sum, floats);
            const Vec step = gradient[j] / (root(sum) + splat(1e-10f));
            weight = multiply_add(splat(-work.rate), step, load(work.weights[id] + column, floats));
        }
        store(work.weights[id] + column, weight, floats);
    }
}

inline void update_rows(const Update& shared, uint32_t first_group, uint32_t count) {
    const Update work = shared;  // The compiler then knows that no store changes it.
    const uint32_t *const first = work.groups->first.data() + first_group, *const ids = work.groups->ids.data();
    const uint32_t width = uint32_t(work.weights.columns), ahead = work.weights.rows_ahead();
    for (uint32_t group = 0; group < count; ++group) {
        if (group + ahead < count) {
            const uint32_t slot = first[group + ahead], second = work.groups->next[slot];
            prefetch_floats(work.groups->gradients[slot], width);
            prefetch_floats(work.groups->gradients[second == RowGroups::kEnd ? slot : second], width);
            work.weights.prefetch(ids[slot]);
            if (work.sums.data) work.sums.prefetch(ids[slot]);
        }
        const uint32_t slot = first[group], id = ids[slot];
        uint32_t column = 0;
        for (; column + 8 * kLanes <= width; column += 8 * kLanes) update_part<8>(work, slot, id, column, kLanes);
        for (; column + 2 * kLanes <= width; column += 2 * kLanes) update_part<2>(work, slot, id, column, kLanes);
        for (; column < width; column += kLanes) update_part<1>(work, slot, id, column, width - column);
    }
}
