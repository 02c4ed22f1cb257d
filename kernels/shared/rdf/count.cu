// Counts pair distances. A group takes a cluster of 32 sorted atoms, or a part of its work. It walks the columns
// nearby, keeps the atoms near the cluster's box until each lane has DEPTH of them, and pairs those with all 32.
#include "rdf/sort.cuh"
#include "rdf/tile.cuh"
#include "rdf/walk.cuh"

// Each group empties the block's slots after this many tiles of its own, long before 32 bits could wrap.
constexpr u32 TILES_PER_FLUSH = 512;

struct alignas(16) Candidate {
    Offset offset;
    u32 atom;
};

// What a candidate is tested against, in one load.
struct alignas(16) Reach {
    Offset half;  // of the members' box
    float squared_range;
};

// A group's shared memory. Both stacks have room for one more from each lane when they are nearly ready.
struct Workspace {
    Members members;
    Reach reach;
    Course course;
    Candidate candidates[(DEPTH + 1) * LANES];
    u32 images[(DEPTH + 1) * LANES];
    Doubt doubts[(DEPTH + 1) * LANES];
};

// Moves the block's counts to the frame's. Other groups may go on counting meanwhile.
DEVICE void flush(const BlockFrame& frame, u32* slots, u32 first, u32 stride) {
    NO_UNROLL
    for (u32 slot = first; !IS_DIRECT && slot + 1 < frame.batch.slot_count; slot += stride) {
        u32 count = atomic_exchange(slots + slot, 0u);
        if (count) atomic_add(frame.slots() + slot, (u64)count);
    }
}

struct Counter {
    const BlockFrame& frame;
    const Layout& layout;
    Workspace& space;
    u32* slots;
    bool is_plain;    // whether the frame has neither groups nor faces
    u32 first = 0;    // the cluster's first atom
    u32 members = 0;  // those of its atoms that are in hand
    u32 candidates = 0, doubts = 0, tiles = 0;

    // Moves the members near the first of `left` out of it, and sets the course around their box.
    DEVICE void take_members(u32& left) {
        const Placed own = frame.sorted()[least(first + lane_index(), layout.split - 1)];
        Vector leader = frame.sorted()[first + lowest_bit(left)].place, apart = own.place - leader;
        bool near = fmax(fabs(apart.x), fmax(fabs(apart.y), fabs(apart.z))) <= layout.span;
        members = group_ballot(near) & left;
        left ^= members;
        if (!(members >> lane_index() & 1)) apart = {0.0, 0.0, 0.0};
        auto middle = [](double apart, float& half) {
            float low = apart, high = apart;
            UNROLL
            for (u32 distance = 1; distance < LANES; distance *= 2) {
                low = fminf(low, group_shuffle_xor(low, distance));
                high = fmaxf(high, group_shuffle_xor(high, distance));
            }
            half = 0.5f * (high - low);
            return 0.5 * ((double)low + high);
        };
        Offset half;
        Vector centre = leader + Vector{middle(apart.x, half.x), middle(apart.y, half.y), middle(apart.z, half.z)};
        Vector offset = own.place - centre;
        u32 four = lane_index() / 4, k = lane_index() % 4;
        group_sync();
        space.members.x[four].of[k] = offset.x, space.members.y[four].of[k] = offset.y;
        space.members.z[four].of[k] = offset.z, space.members.groups[lane_index()] = own.group;
        if (lane_index() == 0) {
            space.reach = {half, (float)(layout.radius * layout.radius)};
            Course& course = space.course;
            course.centre = course.origin = centre, course.half = {half.x, half.y, half.z};
            course.least_atom = first + lowest_bit(members) + 1;
            course.next_images = course.images = course.next_run = course.run_count = course.image = 0;
        }
        group_sync();
    }

    // Keeps each lane's atom if it is near the members' box.
    DEVICE void offer(bool exists, u32 atom) {
        Vector apart = frame.sorted()[atom].place - space.course.origin;
        Offset offset = {(float)apart.x, (float)apart.y, (float)apart.z};
        const Reach reach = space.reach;
        const Offset half = reach.half;
        auto gap = [](float offset, float half) { return fmaxf(fabsf(offset) - half, 0.0f); };
        bool near = exists & (squared_distance(gap(offset.x, half.x), gap(offset.y, half.y), gap(offset.z, half.z)) <
                              reach.squared_range);
        NO_UNROLL
        for (u32 face = 0; !is_plain && face < layout.face_count; face++) {
            const float (&normal)[3] = layout.normals[face];
            near &= fabsf(dot(normal, offset)) - spread_along(normal, half) <= 1.0f + layout.face_margin;
        }
        u32 lanes = group_ballot(near), at = candidates + count_bits(lanes & lanes_below()), image = space.course.image;
        if (near) space.candidates[at] = {offset, atom}, space.images[at] = image;
        candidates += count_bits(lanes);
    }

    // Counts the pairs of as many candidates as the lanes can take.
    DEVICE void count_tile() {
        u32 taken = least(candidates, DEPTH * LANES);
        candidates -= taken;
        Offset offsets[DEPTH];
        u32 wanted[DEPTH], doubted[DEPTH] = {}, common = ~0u;
        auto index_of = [&](u32 d) { return candidates + least(d * LANES + lane_index(), taken - 1); };
        group_sync();
        UNROLL
        for (u32 d = 0; d < DEPTH; d++) {
            Candidate candidate = space.candidates[index_of(d)];
            offsets[d] = candidate.offset;
            wanted[d] = d * LANES + lane_index() < taken ? members : 0;
            // Within one selection and one image, a pair belongs to its earlier atom.
            u32 rank = candidate.atom - first;
            if (rank < LANES && candidate.atom < layout.split && space.images[index_of(d)] == 0)
                wanted[d] &= (1u << rank) - 1;
            if (!is_plain) {
                if (layout.has_groups)
                    wanted[d] &= ~members_in_group(space.members, frame.sorted()[candidate.atom].group);
                doubted[d] = screen_faces(layout, space.members, space.reach.half, offsets[d], wanted[d]);
            }
            common &= wanted[d];
        }
        Guesses guesses = {frame, slots, layout.guess, frame.batch.slot_count - 1};
        if (!IS_DIRECT && !group_ballot(common != ~0u))
            count_guesses<true>(space.members, guesses, offsets, wanted, doubted);
        else count_guesses<false>(space.members, guesses, offsets, wanted, doubted);
        UNROLL
        for (u32 d = 0; d < DEPTH; d++) {
            u32 lanes = group_ballot(doubted[d]), at = doubts + count_bits(lanes & lanes_below());
            if (doubted[d])
                space.doubts[at] = {{space.candidates[index_of(d)].atom, space.images[index_of(d)]}, doubted[d]};
            doubts += count_bits(lanes);
        }
        group_sync();
        if (++tiles % TILES_PER_FLUSH == 0) flush(frame, slots, lane_index(), LANES);
    }

    // Resolves doubts until fewer than `keep` are left.
    DEVICE void resolve_doubts(u32 keep) {
        NO_UNROLL
        while (doubts >= keep) {
            u32 taken = least(doubts, LANES);
            doubts -= taken;
            if (lane_index() < taken) resolve(frame, slots, first, space.doubts[doubts + lane_index()]);
            group_sync();
        }
    }

    DEVICE void count_cluster(u32 cluster, u32 part) {
        first = cluster * LANES;
        group_sync();
        if (lane_index() == 0) space.course.part = part;
        NO_UNROLL
        for (u32 left = ~0u >> (LANES - least(layout.split - first, LANES)); left;) {
            take_members(left);
            Walk walk = {frame, space.course};
            NO_UNROLL
            for (bool more = true; more;) {
                NO_UNROLL
                while (candidates < DEPTH * LANES && (more = walk.has_more())) {
                    u32 atom;
                    bool exists = walk.next(atom);
                    offer(exists, atom);
                }
                if (candidates) count_tile();
                resolve_doubts(more || left ? LANES : 1);
            }
        }
    }
};

// Groups take tasks until their frame has none left.
BUDGETED_KERNEL(count_pairs, THREADS, RESIDENT, Batch) {
    SHARED u32 slots[SHARED_SLOTS];
    SHARED Workspace spaces[GROUPS];
    BlockFrame frame(args);
    Layout& layout = frame.layout();
    NO_UNROLL
    for (u32 slot = thread_index(); !IS_DIRECT && slot < args.slot_count; slot += THREADS) slots[slot] = 0;
    block_sync();

    bool is_plain = !layout.has_groups && !layout.face_count;
    Counter counter = {frame, layout, spaces[thread_index() / LANES], slots, is_plain};
    NO_UNROLL
    while (true) {
        u32 task = group_shuffle(lane_index() == 0 ? atomic_add(&layout.next_task, 1u) : 0, 0),
            cluster = task / args.parts;
        if (cluster * LANES >= layout.split) break;
        counter.count_cluster(cluster, task % args.parts);
    }
    block_sync();
    flush(frame, slots, thread_index(), THREADS);
}
