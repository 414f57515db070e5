package schedule

import "testing"

func TestScriptsOfOrder(t *testing.T) {
	runScripts(t, map[string]script{
		"largest maps first, and equal ones in order": {[]scripted{{maps: sized(5, 9, 5, 7)}}, `
			join a 2 0 -> prepare:Am
			ready Am   -> Am1.0@a Am3.0@a
			ok Am3.0   -> Am0.0@a
			ok Am0.0   -> Am2.0@a
			ok Am2.0   ->
			ok Am1.0   -> finish:A commit`},
		"reducers wait for all maps and the shuffle": {[]scripted{{maps: sized(1, 1), reduces: sized(0, 0)}}, `
			join a 3 0 -> prepare:Am
			ready Am   -> Am0.0@a Am1.0@a
			ok Am0.0   ->
			ready Ar   ->
			ok Am1.0   -> prepare:Ar
			join b 3 0 ->
			ready Ar   -> Ar0.0@a Ar1.0@b
			ok Ar1.0   ->
			ok Ar0.0   -> finish:A commit`},
		"no input and no reducer": {[]scripted{{}}, `
			join a 1 0 -> prepare:Am
			ready Am   -> finish:A commit`},
		"no input": {[]scripted{{reduces: sized(0)}}, `
			join a 1 0 -> prepare:Am
			ready Am   -> prepare:Ar
			ready Ar   -> Ar0.0@a
			ok Ar0.0   -> finish:A commit`},
		"a retry goes before new work": {[]scripted{{maps: sized(1, 1)}}, `
			join a 1 0   -> prepare:Am
			ready Am     -> Am0.0@a
			fail Am0.0 x -> Am0.1@a/1
			ok Am0.1     -> Am1.0@a`},
		"a permanent failure ends the job": {[]scripted{{maps: sized(1, 1, 1)}}, `
			join a 2 0  -> prepare:Am
			ready Am    -> Am0.0@a Am1.0@a
			fatal Am1.0 -> abort:permanent
			ok Am0.0    ->`},
		"a failure that repeats with no success ends the job": {[]scripted{{maps: sized(1, 1, 1)}}, `
			join a 2 0   -> prepare:Am
			ready Am     -> Am0.0@a Am1.0@a
			fail Am0.0 x -> Am0.1@a/1
			fail Am1.0 x -> Am1.1@a/1
			fail Am0.1 y -> Am0.2@a/2
			fail Am0.2 x -> abort:repeated`},
		"after a success a task has all its attempts": {[]scripted{{maps: alike(2, Work{Attempts: 3})}}, `
			join a 1 0   -> prepare:Am
			ready Am     -> Am0.0@a
			ok Am0.0     -> Am1.0@a
			fail Am1.0 x -> Am1.1@a/1
			fail Am1.1 x -> Am1.2@a/2
			fail Am1.2 x -> abort:exhausted`},
		"a map's success does not speak for the reducers": {[]scripted{{maps: sized(1), reduces: alike(2000, Work{Attempts: 4})}}, `
			join a 1 0   -> prepare:Am
			ready Am     -> Am0.0@a
			ok Am0.0     -> prepare:Ar
			ready Ar     -> Ar0.0@a
			fail Ar0.0 x -> Ar0.1@a/1
			fail Ar0.1 x -> abort:repeated`},
		"memory admits tasks, and one larger than its host runs alone": {[]scripted{{maps: alike(3, Work{Memory: 40}), reduces: alike(2, Work{Memory: 500})}}, `
			join a 8 100 -> prepare:Am
			ready Am     -> Am0.0@a Am1.0@a
			ok Am0.0     -> Am2.0@a
			ok Am1.0     ->
			ok Am2.0     -> prepare:Ar
			ready Ar     -> Ar0.0@a
			ok Ar0.0     -> Ar1.0@a`},
		"news that comes twice changes nothing": {[]scripted{{maps: sized(1, 1), reduces: sized(0)}}, `
			join a 1 0   -> prepare:Am
			ready Am     -> Am0.0@a
			ready Am     ->
			fail Am0.0 x -> Am0.1@a/1
			fail Am0.0 x ->
			ok Am0.1     -> Am1.0@a
			ok Am0.1     ->
			ok Am1.0     -> prepare:Ar
			ok Am1.0     ->
			ready Am     ->
			ready Ar     -> Ar0.0@a
			ready Ar     ->
			ok Am1.0     ->
			ok Ar0.0     -> finish:A commit`},
		"tasks that are done take no slot": {[]scripted{{maps: []Work{{Done: true, Holders: []AgentID{"a"}}, {}}, reduces: alike(2, Work{Done: true})}}, `
			join a 2 0 -> prepare:Am
			ready Am   -> Am1.0@a
			ok Am1.0   -> prepare:Ar
			ready Ar   -> finish:A commit`},
		"steps share the slots, the earlier first, and wait for what they read": {
			[]scripted{{maps: sized(1, 1)}, {maps: sized(1, 1, 1)}, {needs: []int{0, 1}, maps: sized(1)}}, `
			join a 2 0 -> prepare:Am prepare:Bm
			ready Bm   -> Bm0.0@a Bm1.0@a
			ready Am   ->
			ok Bm0.0   -> Am0.0@a
			ok Bm1.0   -> Am1.0@a
			ok Am0.0   -> Bm2.0@a
			ok Am1.0   -> finish:A
			ok Bm2.0   -> finish:B prepare:Cm
			ready Cm   -> Cm0.0@a
			ok Cm0.0   -> finish:C commit`},
		"small tasks do not hold up a large one": {[]scripted{{maps: alike(1, Work{CPUs: 9})}, {maps: sized(1, 1, 1)}}, `
			join a 2 0 -> prepare:Am prepare:Bm
			ready Bm   -> Bm0.0@a Bm1.0@a
			ready Am   ->
			ok Bm0.0   ->
			ok Bm1.0   -> Am0.0@a
			ok Am0.0   -> finish:A Bm2.0@a`},
		"a later step takes the room that an earlier one cannot use": {[]scripted{{maps: alike(2, Work{Memory: 60})}, {maps: alike(4, Work{Memory: 15})}}, `
			join a 8 100 -> prepare:Am prepare:Bm
			ready Am     -> Am0.0@a
			ready Bm     -> Bm0.0@a Bm1.0@a
			ok Am0.0     -> Am1.0@a
			ok Bm0.0     -> Bm2.0@a`},
	})
}
