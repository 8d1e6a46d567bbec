// Each model's query and regulariser, with their derivatives. embeddings/formulas.py has the same in torch.
//
// A model sees its vectors a few lanes at a time. An entity's row has kParts parts of equal length, such as its real
// and imaginary parts, and a relation's row has kRelationParts of that length.

template <uint32_t kParts>
struct Parts {
    Vec part[kParts];

    TKD_INLINE Vec& operator[](uint32_t index) { return part[index]; }
    TKD_INLINE Vec operator[](uint32_t index) const { return part[index]; }

    TKD_INLINE static Parts at(const float* row, uint32_t column, uint32_t length) {
        Parts parts;
        TKD_UNROLLED for (uint32_t p = 0; p < kParts; ++p) parts[p] = load(row + p * length + column, length - column);
        return parts;
    }

    TKD_INLINE void put(float* row, uint32_t column, uint32_t length) const {
        TKD_UNROLLED for (uint32_t p = 0; p < kParts; ++p) store(row + p * length + column, part[p], length - column);
    }

    TKD_INLINE void add(Vec factor, const Parts& other) {
        TKD_UNROLLED for (uint32_t p = 0; p < kParts; ++p) part[p] = multiply_add(factor, other[p], part[p]);
    }

    TKD_INLINE Vec dot(const Parts& other, Vec sum = splat(0)) const {
        TKD_UNROLLED for (uint32_t p = 0; p < kParts; ++p) sum = multiply_add(part[p], other[p], sum);
        return sum;
    }
};

// The values of one positive, or their gradients.
template <uint32_t kParts, uint32_t kRelationParts>
struct Operands {
    Parts<kParts> given;
    Parts<kRelationParts> relation;
    Parts<kParts> query, answer;
};

// Adds the gradient of N3 (Lacroix et al., 2018), which is the sum of the cubed moduli.
template <uint32_t kParts>
TKD_INLINE void add_n3(Vec strength, const Parts<kParts>& values, Parts<kParts>& gradient) {
    gradient.add(splat(3) * strength * root(values.dot(values)), values);
}

struct Complex {
    static constexpr uint32_t kParts = 2, kRelationParts = 2;
    static constexpr bool kIsDistance = false;
    using Values = Operands<2, 2>;

    TKD_INLINE static Parts<2> query(const Parts<2>& g, const Parts<2>& r) {
        return {{g[0] * r[0] - g[1] * r[1], g[0] * r[1] + g[1] * r[0]}};
    }

    // Adds the regulariser's gradients to `of`, and carries that of the query on to the given entity and the relation.
    TKD_INLINE static void backward(const Values& at, Vec strength, Values& of) {
        of.given.add(splat(1), times_conjugate(of.query, at.relation));
        of.relation.add(splat(1), times_conjugate(of.query, at.given));
        add_n3(strength, at.given, of.given);
        add_n3(strength, at.relation, of.relation);
        add_n3(strength, at.answer, of.answer);
    }

    TKD_INLINE static Parts<2> times_conjugate(const Parts<2>& a, const Parts<2>& b) {
        return {{a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]}};
    }
};

struct DistMult {
    static constexpr uint32_t kParts = 1, kRelationParts = 1;
    static constexpr bool kIsDistance = false;
    using Values = Operands<1, 1>;

    TKD_INLINE static Parts<1> query(const Parts<1>& given, const Parts<1>& relation) {
        return {{given[0] * relation[0]}};
    }

    TKD_INLINE static void backward(const Values& at, Vec strength, Values& of) {
        of.given.add(at.relation[0], of.query);
        of.relation.add(at.given[0], of.query);
        add_n3(strength, at.given, of.given);
        add_n3(strength, at.relation, of.relation);
        add_n3(strength, at.answer, of.answer);
    }
};

// A relation is a scale and a move. The regulariser is the squared distance from the query to the answer.
struct Translation {
    static constexpr uint32_t kParts = 1, kRelationParts = 2;
    static constexpr bool kIsDistance = true;  // A candidate e scores query . e - |e|^2 / 2.
    using Values = Operands<1, 2>;

    TKD_INLINE static Parts<1> query(const Parts<1>& given, const Parts<2>& relation) {
        return {{multiply_add(relation[0], given[0], relation[1])}};
    }

    TKD_INLINE static void backward(const Values& at, Vec strength, Values& of) {
        const Vec pull = splat(2) * strength * (at.query[0] - at.answer[0]), of_query = of.query[0] + pull;
        of.answer[0] = of.answer[0] - pull;
        of.given[0] = multiply_add(of_query, at.relation[0], of.given[0]);
        of.relation = {{of_query * at.given[0], of_query}};
    }
};
