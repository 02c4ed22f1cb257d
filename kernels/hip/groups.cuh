// Groups of 32 lanes on waves of 32 or 64. The host emulator runs this file too.
//
// A wave of 64 holds two groups, which may branch or leave apart. A wave's instructions act on its active lanes, and a
// group's lanes are active together, so it is enough that each group keeps to its own half.

// The group's first lane in its wave: 0 or 32.
DEVICE u32 group_start() { return __lane_id() & 32; }

// A wave's lanes run in step and their memory accesses stay in order, so only the compiler must be held back.
DEVICE void group_sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

DEVICE u32 group_ballot(bool vote) { return (u32)(__ballot(vote) >> group_start()); }

template <class T> DEVICE T group_shuffle(T value, u32 lane) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "groups exchange values of 4 or 8 bytes");
    // The instruction moves one word, and addresses the wave's lanes in bytes.
    int address = 4 * (group_start() | (lane & 31));
    union {
        T whole;
        int words[sizeof(T) / 4];
    } parts = {value};
    for (int& word : parts.words) word = __builtin_amdgcn_ds_bpermute(address, word);
    return parts.whole;
}

template <class T> DEVICE T group_shuffle_xor(T value, u32 mask) { return group_shuffle(value, __lane_id() ^ mask); }
