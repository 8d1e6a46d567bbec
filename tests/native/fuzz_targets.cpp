// libFuzzer targets for the C++ parsers. The environment variable TARGET picks one.
#include <cstdlib>
#include <map>
#include <memory>

#include "core/thread_pool.hpp"
#include "filling.hpp"
#include "kg/id_map_text.hpp"
#include "kg/id_text.hpp"
#include "tfrecord/list_decoding.hpp"
#include "tfrecord/survey.hpp"

using namespace tkd;

namespace {

const Parallel kInline = with_threads(1);

void check(bool holds) {
    if (!holds) std::abort();
}

// Every buffer has exactly the size that the real caller gives it, so that the sanitizer sees an overrun.
void id_text(Bytes input) {
    std::vector<uint8_t> text(input.size + 1, '\n'), labels(text.size() + 1);
    std::copy_n(input.data, input.size, text.begin());
    const size_t lines = std::count(text.begin(), text.end(), '\n') + 1;
    std::vector<int32_t> triples(3 * lines), ids(lines);
    std::vector<int64_t> lengths(lines);
    check(parse_triples(text.data(), text.size(), triples.data()).consumed <= text.size());
    for (const uint8_t separator : {'\t', ',', ' '})
        for (const bool label_first : {true, false}) {
            const MapForm form{separator, label_first, false, text.size() % 2 == 0, true};
            const Parsed parsed = parse_map(text.data(), text.size(), form, ids.data(), lengths.data(), labels.data());
            check(parsed.consumed <= text.size());
        }
}

void framing(Bytes input) {
    std::vector<int64_t> offsets(input.size / 16 + 1);
    const Scan portable = scan_records(input, 1 << 20, kPortable, 0, offsets.data());
    check(portable.digest == scan_records(input, 1 << 20, best_cpu_path(), 0, offsets.data()).digest);
    check(portable.consumed <= input.size && find_header(input, kPortable) <= input.size);
}

// Returns the numbers that were decoded, or nothing for a fault. The record is decoded twice, because the second
// row predicts its keys from the first and so takes another path. Both rows must give the same values.
std::vector<int64_t> decode(const FeatureSpec& spec, const Pieces& pieces, int cpu_path, bool copied) {
    const FeatureTable table({spec});
    const int64_t offsets[2] = {};
    BatchDecoder decoder(&table, pieces, offsets, 2, cpu_path, kInline);
    int64_t value_offsets[3] = {0, spec.length, 2 * spec.length}, step_offsets[3] = {};
    const size_t width = spec.kind == kBytes ? sizeof(Bytes) : spec.kind == kFloat ? 4 : 8;
    std::vector<uint8_t> values(spec.fixed_size() ? 2 * spec.length * width : 0);
    Target& target = decoder.targets[0];
    target = {values.data(), spec.fixed_size() ? nullptr : value_offsets, spec.sequence ? step_offsets : nullptr,
              nullptr};
    if (copied) decoder.source.copy_records();
    const bool sound = decoder.first_pass();
    check(decoder.findings[0].fault == decoder.findings[1].fault);
    if (!sound) return {};
    std::vector<int64_t> step_values(step_offsets[2] + 1);
    if (!spec.fixed_size()) target.values = (values = std::vector<uint8_t>(value_offsets[2] * width)).data();
    if (spec.sequence && spec.length < 0) target.step_values = step_values.data();
    decoder.second_pass();
    check(value_offsets[2] == 2 * value_offsets[1]);
    std::vector<int64_t> result = {value_offsets[1]};
    for (size_t at = 0; at < values.size(); at += width) {
        const Bytes text = spec.kind == kBytes ? load_word<Bytes>(&values[at]) : Bytes{&values[at], width};
        result.push_back(masked_crc(text.data, text.size, kPortable));
    }
    check(std::equal(result.begin() + 1 + value_offsets[1], result.end(), result.begin() + 1));
    return result;
}

// The first byte picks the feature, and the rest is a record, which is given valid checksums.
void example(Bytes input) {
    if (!input.size) return;
    const uint8_t choice = input.data[0];
    const uint64_t size = input.size - 1;
    std::vector<uint8_t> file(kFrameBytes + size + (choice & 128 ? kVarintOverread : 0));
    std::copy_n(input.data + 1, size, file.begin() + kHeaderBytes);
    frame_record(file.data(), size, kPortable);
    const Pieces pieces = {{0}, {{file.data(), file.size()}}};
    static const Bytes zeros[5] = {};
    const FeatureSpec spec = {"x",
                              1 + (choice & 3) % 3,
                              bool(choice & 4),
                              bool(choice & 8),
                              choice & 16 ? (choice & 64 ? 1 : 5) : -1,
                              choice & 32 ? zeros : nullptr};
    check(decode(spec, pieces, kPortable, size & 1) == decode(spec, pieces, best_cpu_path(), size & 2));
    const int64_t offset = 0;
    check(Survey().add(pieces, &offset, 1, kPortable));
}

// The first byte has the list's size and its slack, and the rest is an ExampleListWithContext.
void lists(Bytes input) {
    if (!input.size) return;
    const uint32_t size = input.data[0] & 7, slack = input.data[0] & 128 ? 40 : 0;
    std::vector<uint8_t> bytes(input.data + 1, input.data + input.size);
    bytes.resize(input.size + slack);
    bytes.shrink_to_fit();
    const Message list = {{bytes.data(), input.size - 1}, slack + 1};
    std::vector<Message> parts(size + 1);
    const int64_t length = split_list(list, size, parts.data(), parts.data() + 1);
    check(length == list_length(list.bytes));
    for (uint32_t row = 0; row <= size; ++row) {
        const Message part = parts[row];
        check(length < 0 || bool(part.bytes.data) == (row <= length));
        check(!part.bytes.data || part.bytes.data + part.bytes.size + part.slack == bytes.data() + bytes.size());
    }
    static const int64_t zeros[5] = {};
    const FeatureTable table({{"x", kInt64, false, true, 5, zeros}});
    const Pieces none;
    const auto decode_parts = [&](int cpu_path) {
        BatchDecoder context(&table, none, nullptr, 1, cpu_path, kInline);
        BatchDecoder examples(&table, none, nullptr, size, cpu_path, kInline);
        BatchDecoder whole(nullptr, none, nullptr, 1, cpu_path, kInline, lists_in_a_task(size));
        std::vector<Message> messages(size + 2);
        std::vector<int64_t> values(5 * parts.size());
        int64_t found;
        messages[0] = list, whole.messages = messages.data();
        context.messages = whole.messages + 1, context.targets[0] = {values.data()};
        examples.messages = whole.messages + 2, examples.targets[0] = {values.data() + 5};
        attach_parts(&whole, &context, &examples, size, &found);
        check(whole.first_pass() && found == length);
        return context.first_pass() && examples.first_pass() ? values : std::vector<int64_t>();
    };
    check(decode_parts(kPortable) == decode_parts(best_cpu_path()));

    std::vector<uint8_t> file(kFrameBytes + list.bytes.size);
    std::copy_n(list.bytes.data, list.bytes.size, file.begin() + kHeaderBytes);
    frame_record(file.data(), list.bytes.size, kPortable);
    Survey survey;
    survey.part = size & 1 ? kContexts : kExamples;
    const int64_t offset = 0;
    check(survey.add({{0}, {{file.data(), file.size()}}}, &offset, 1, kPortable));
}

// The input is the triples, links and words of a saved graph that nobody has verified. The batch is made plain and
// compact, and the first entity array of both must name the same entities.
void sampler(Bytes input) {
    constexpr uint32_t kTriples = 2, kRows = 15;
    if (input.size < 4 + 4 * (6 * kTriples + 3)) return;
    const auto words_at = [&](size_t first, size_t count) {
        std::vector<uint32_t> words(count);
        std::memcpy(words.data(), input.data + 4 + 4 * first, 4 * count);
        return words;
    };
    const auto triples = words_at(0, 3 * kTriples), relation_links = words_at(4 * kTriples, kTriples);
    const auto heads = words_at(3 * kTriples, kTriples), tails = words_at(5 * kTriples, kTriples);
    const std::vector<uint32_t> entity_links = {heads[0], tails[0], heads[1], tails[1]};
    const auto words = words_at(6 * kTriples, input.size / 4 - 1 - 6 * kTriples);
    const auto array = [](const auto& values) { return NamedArrays::Array{values.data(), 4 * values.size(), 4}; };
    const NamedArrays arrays = {{{"triples", array(triples)},
                                 {"entity.links", array(entity_links)},
                                 {"entity.words", array(words)},
                                 {"relation.links", array(relation_links)},
                                 {"relation.words", array(words)}}};
    const int modes[] = {kEither, kHead, kTail, kTail}, mode = modes[input.data[2] & 3];
    const bool shared = (input.data[2] & 3) == 3;
    SamplerSettings settings = {"uniform",
                                shared              ? "shared"
                                : input.data[2] & 4 ? "flat"
                                                    : "grouped",
                                kTriples, 2U + input.data[0] * input.data[0], 2U + input.data[1]};
    settings.neg_rel = mode == kEither;
    settings.neg_ent = (input.data[2] & 8 ? 15 : 2) + (input.data[2] >> 5) * 3;
    settings.chunk_size = !shared ? 0 : input.data[2] & 4 ? 7 : 1;
    settings.with_index = input.data[2] & 16;
    settings.filter_entities = settings.filter_relations = true;
    settings.cpu_path = input.data[3] % (best_cpu_path() + 1);
    const auto fill = [&](bool compact) {
        settings.compact = compact;
        const Sampler native(settings, arrays);
        return fill_batch(native, native.describe(input.data[3], 0, kRows, mode), kInline);
    };
    try {
        const auto plain = fill(false), compact = fill(true);
        const auto id_at = [](const auto& bytes, size_t i) { return load_word<uint64_t>(&bytes.at(8 * i)); };
        for (size_t i = 0; i < plain[0].size() / 8; i += 3)
            check(id_at(compact.back(), id_at(compact[0], i)) == id_at(plain[0], i));
        for (size_t i = 1; i < compact.back().size() / 8; ++i)
            check(id_at(compact.back(), i - 1) < id_at(compact.back(), i));
    } catch (const std::runtime_error&) {
        // Refusing a damaged graph is the right result.
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static const auto target = std::map<std::string, void (*)(Bytes)>{
        {"id_text", id_text},
        {"framing", framing},
        {"example", example},
        {"lists", lists},
        {"sampler", sampler}}.at(std::getenv("TARGET"));
    target({data, size});
    return 0;
}
