// Finds out which features records have, with their kinds and lengths.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tfrecord/example.hpp"
#include "tfrecord/framing.hpp"
#include "tfrecord/lists.hpp"

namespace tkd {

struct Range {
    uint64_t least = UINT64_MAX, most = 0;

    void add(uint64_t value) { least = std::min(least, value), most = std::max(most, value); }
};

struct FeatureFacts {
    std::string name;
    bool sequence;
    uint64_t records = 0;    // The number of records that have the key.
    uint64_t kinds[4] = {};  // The number of Features of each Kind.
    Range length, steps;
    uint64_t last_record = 0;
    int64_t sample = 0;  // The offset of the first record with a value, or else of the last record with the key.
};

// A survey looks at whole records, or at one kind of part in records that are lists.
enum Part : int { kRecords, kContexts, kExamples };

class Survey {
   public:
    static constexpr size_t kMaxFeatures = 1 << 20;

    // A malformed record adds the entries before its fault, and the decoder reports the fault later.
    // Returns false if there are too many features.
    bool add(const Pieces& pieces, const int64_t* offsets, uint64_t count, int cpu_path) {
        for (uint64_t i = 0; i < count && features.size() <= kMaxFeatures; ++i) {
            Bytes record;
            if (open_record(pieces.from(offsets[i]), INT32_MAX, cpu_path, record)) continue;
            offset_ = offsets[i];
            const auto visit = [&](bool is_context, Bytes example) {
                if (is_context == (part == kContexts)) add_example(example);
                return true;
            };
            part == kRecords ? add_example(record) : void(for_each_part(record, visit));
        }
        return features.size() <= kMaxFeatures;
    }

    int part = kRecords;
    std::vector<FeatureFacts> features;
    uint64_t sound = 0;    // The number of well-formed records, or parts.
    uint64_t foreign = 0;  // The number that are some other message.
    int64_t first_foreign = 0;

   private:
    void add_example(Bytes example) {
        ++seen_;
        if (is_other_message(example)) {
            if (!foreign++) first_foreign = offset_;
            return;
        }
        const auto visit = [&](bool sequence, Bytes key, Bytes value) {
            return is_utf8(key) && features.size() <= kMaxFeatures && add_entry(facts_of(sequence, key), value);
        };
        sound += for_each_entry(example, true, visit, [](Bytes rest) { return rest.data; });
    }

    FeatureFacts& facts_of(bool sequence, Bytes key) {
        key_.assign(reinterpret_cast<const char*>(key.data), key.size);
        const auto found = numbers_[sequence].try_emplace(key_, features.size());
        if (found.second) features.push_back({key_, sequence});
        return features[found.first->second];
    }

    bool add_entry(FeatureFacts& facts, Bytes value) {
        facts.records += facts.last_record != seen_;
        facts.last_record = seen_;
        if (!facts.length.most) facts.sample = offset_;
        uint64_t steps = 0;
        const auto add_feature = [&](Bytes feature) {
            Kind kind;
            uint64_t count;
            if (!measure_feature(feature, kind, count)) return false;
            ++facts.kinds[kind];
            facts.length.add(count);
            ++steps;
            return true;
        };
        if (!(facts.sequence ? for_each_step(value, add_feature) : add_feature(value))) return false;
        facts.steps.add(steps);
        return true;
    }

    std::unordered_map<std::string, size_t> numbers_[2];
    std::string key_;
    uint64_t seen_ = 0;
    int64_t offset_ = 0;
};

}  // namespace tkd
