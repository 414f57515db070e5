package schedule

import (
	"fmt"
	"strings"
	"testing"

	"gomr/streaming"
)

func TestScriptsOfPlacement(t *testing.T) {
	readsPart := []Work{{Reads: []Task{{0, streaming.Map, 1}}}}
	runScripts(t, map[string]script{
		"tasks spread over hosts of any size": {[]scripted{{maps: sized(1, 1, 1, 1)}}, `
			join a 2 0  -> prepare:Am
			join b 16 0 ->
			join c 2 0  ->
			ready Am    -> Am0.0@b Am1.0@a Am2.0@c Am3.0@b`},
		"a large task waits for a host that holds it, and small ones go round it": {
			[]scripted{{maps: []Work{{Memory: 80}, {Memory: 80}, {}, {}}}}, `
			join a 1 50  -> prepare:Am
			join b 2 100 ->
			ready Am     -> Am0.0@b Am2.0@a
			ok Am2.0     -> Am3.0@a
			ok Am3.0     ->
			lose b       -> kill:Am0.0 Am0.1@a`},
		"a map goes where its input is": {[]scripted{{maps: sized(1, 1), chunks: true}, {needs: []int{0}, maps: readsPart}}, `
			join a 1 0     -> prepare:Am
			join b 1 0     ->
			join c 1 0     ->
			ready Am       -> Am0.0@a Am1.0@b
			ok Am0.0       -> copy:Am0.0@b
			uncopied Am0.0@b -> copy:Am0.0@c
			ok Am1.0       -> copy:Am1.0@a
			uncopied Am1.0@a -> copy:Am1.0@c
			copied Am0.0@c ->
			copied Am1.0@c -> finish:A prepare:Bm
			ready Bm       -> Bm0.0@b`},
		"a retry waits for another host, and two alike end the job": {[]scripted{{maps: sized(1, 1, 1)}}, `
			join a 1 0   -> prepare:Am
			join b 1 0   ->
			ready Am     -> Am0.0@a Am1.0@b
			fail Am0.0 x -> Am2.0@a
			fail Am1.0 x -> Am0.1@b/1
			fail Am0.1 x -> abort:repeated`},
		"a host that fails what others pass is set aside, until no other is left": {[]scripted{{maps: sized(1, 1, 1, 1, 1)}}, `
			join a 1 0   -> prepare:Am
			join b 1 0   ->
			ready Am     -> Am0.0@a Am1.0@b
			fail Am0.0 x -> Am2.0@a
			fail Am2.0 x -> Am3.0@a
			fail Am3.0 x -> Am4.0@a
			fail Am4.0 x ->
			ok Am1.0     -> Am0.1@b/1
			ok Am0.1     -> Am2.1@b/1
			ok Am2.1     -> Am3.1@b/1
			ok Am3.1     -> aside:a Am4.1@b
			lose b       -> kill:Am4.1 Am4.2@a
			fail Am4.2 x -> Am4.3@a/1`},
		"full disks": {[]scripted{{maps: sized(1)}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a
			full Am0.0 -> aside:a Am0.1@b
			full Am0.1 -> abort:no-fit-host`},
		"an agent whose link breaks gets nothing before the next tick": {[]scripted{{maps: sized(1)}}, `
			join a 1 0 -> prepare:Am
			ready Am   -> Am0.0@a
			lost Am0.0 ->
			at 0.5     -> Am0.1@a`},
	})
}

func TestScriptsOfLoss(t *testing.T) {
	shuffle := []scripted{{maps: sized(1, 1), reduces: sized(0, 0, 0)}}
	const reducing = `
			join a 2 0 -> prepare:Am
			join b 2 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			ok Am0.0   ->
			ok Am1.0   -> prepare:Ar
			ready Ar   -> Ar0.0@a Ar1.0@b Ar2.0@a`
	const threeOnA = `
			join a 4 0 -> prepare:Am
			ready Am   -> Am0.0@a Am1.0@a Am2.0@a Am3.0@a
			join b 1 0 ->
			ok Am0.0   ->
			ok Am1.0   ->
			ok Am2.0   ->
			damaged Am0.0@a -> revoke:Am0 Am0.1@b
			damaged Am1.0@a -> revoke:Am1
			damaged Am2.0@a -> revoke:Am2`
	fourMaps := []scripted{{maps: sized(1, 1, 1, 1), reduces: sized(0)}}
	expanding := []scripted{{expansions: sized(1)}}
	printed := []scripted{{maps: sized(1), chunks: true, printed: true}, {maps: sized(1)}}
	const finished = `
			join a 1 0     -> prepare:Am prepare:Bm
			join b 1 0     ->
			ready Am       -> Am0.0@a
			ok Am0.0       -> copy:Am0.0@b
			copied Am0.0@b -> finish:A`
	runScripts(t, map[string]script{
		"the same records again leave the reducers alone": {shuffle, reducing + `
			lose b   -> kill:Ar1.0 revoke:Am1
			ok Ar0.0 -> Am1.1@a
			ok Am1.1 -> Ar1.1@a`},
		"other records undo every reducer, even one that finished after the loss": {shuffle, reducing + `
			lose b         -> kill:Ar1.0 revoke:Am1
			ok Ar0.0       -> Am1.1@a
			ok Am1.1 other -> stale:Ar0 kill:Ar2.0 Ar1.1@a Ar0.1@a`},
		"a map is not redone if no reducer needs it": {shuffle, reducing + `
			ok Ar1.0 ->
			lose b   ->
			ok Ar0.0 ->
			ok Ar2.0 -> finish:A commit`},
		"a map is redone once a reducer misses it": {shuffle, reducing + `
			ok Ar1.0           ->
			lose b             ->
			lost Ar0.0 Am1.0@b -> revoke:Am1 Am1.1@a
			ok Am1.1           -> Ar0.1@a
			lost Ar2.0 Am1.0@b -> Ar2.1@a`},
		"a host that lives and serves bad chunks is set aside": {fourMaps, threeOnA + `
			read Am3.0 0.5 -> aside:a`},
		"a host that has died is not": {fourMaps, threeOnA + `
			lose a -> kill:Am3.0`},
		"a host that cannot read from several others is set aside, and they are not": {
			[]scripted{{maps: sized(1, 1, 1, 1, 1), chunks: true}}, `
			join a 4 0               -> prepare:Am
			ready Am                 -> Am0.0@a Am1.0@a Am2.0@a Am3.0@a
			join b 1 0               -> Am4.0@b
			join z 1 0               ->
			ok Am4.0                 -> copy:Am4.0@a
			uncopied Am4.0@a         -> copy:Am4.0@z
			ok Am0.0                 -> copy:Am0.0@b
			ok Am1.0                 -> copy:Am1.0@z
			uncopied Am0.0@b         -> copy:Am0.0@z
			uncopied Am0.0@z Am0.0@a -> revoke:Am0 Am0.1@b
			uncopied Am1.0@z Am1.0@a -> revoke:Am1 Am1.1@z
			uncopied Am4.0@z Am4.0@b -> revoke:Am4 Am4.1@a
			read Am2.0 0.5           ->
			read Am0.1 0.5           -> aside:z`},
		"maps read an expansion's first attempt while it runs, and a later one once it has won": {expanding, `
			join a 3 0   -> prepare:Am
			ready Am     -> Ae0.0@a
			piece Ae0.0  -> Am0.0@a
			fail Ae0.0 x -> Ae0.1@a/1
			last Ae0.1   ->
			ok Am0.0     ->
			ok Ae0.1     -> Am1.0@a
			ok Am1.0     -> finish:A commit`},
		"an expansion is redone only for a map that waits": {expanding, `
			join a 1 0  -> prepare:Am
			join b 1 0  ->
			ready Am    -> Ae0.0@a
			piece Ae0.0 -> Am0.0@b
			ok Ae0.0    ->
			lose a      ->
			ok Am0.0    ->
			last Ae0.0  -> revoke:Ae0 Ae0.1@b`},
		"a part whose only copy goes is redone": {printed, `
			join a 1 0     -> prepare:Am prepare:Bm
			join b 1 0     ->
			ready Am       -> Am0.0@a
			ok Am0.0       -> copy:Am0.0@b
			lose a         -> revoke:Am0 Am0.1@b
			copied Am0.0@b ->
			ok Am0.1       -> finish:A
			join c 1 0     -> copy:Am0.1@c`},
		"a copy that cannot be made does not hold up the step": {printed, `
			join a 1 0       -> prepare:Am prepare:Bm
			join b 1 0       ->
			ready Am         -> Am0.0@a
			ok Am0.0         -> copy:Am0.0@b
			uncopied Am0.0@b -> finish:A`},
		"a finished step's part is copied again after a loss": {printed, finished + `
			lose a          ->
			join a2 1 0     -> copy:Am0.0@a2
			copied Am0.0@a2 ->
			lose b          ->
			lose a2         -> abort:output-lost`},
		"a finished step's last copy is not given up on one other host's word": {printed, finished + `
			lose a                   ->
			join c 1 0               -> copy:Am0.0@c
			uncopied Am0.0@c Am0.0@b ->
			join d 1 0               -> copy:Am0.0@d`},
		"a task that kills every agent ends the job": {[]scripted{{maps: sized(1)}}, `
			join a0 1 0 -> prepare:Am
			ready Am    -> Am0.0@a0` + repeat(5, `
			lose a%[1]d     -> kill:Am0.%[1]d
			at %[2]d        ->
			join a%[2]d 1 0 -> Am0.%[2]d@a%[2]d`) + `
			lose a5 -> abort:lost-too-often`},
		"a task outlives as many if others are lost without it": {[]scripted{{maps: sized(1)}}, `
			join a0 1 0 -> prepare:Am
			ready Am    -> Am0.0@a0` + repeat(10, `
			join b%[1]d 1 0 ->
			lose b%[1]d     ->
			lose a%[1]d     -> kill:Am0.%[1]d
			at %[2]d        ->
			join a%[2]d 1 0 -> Am0.%[2]d@a%[2]d`)},
		"agents that are lost together cost a task two attempts": {[]scripted{{maps: sized(1)}}, `
			join a 1 0 -> prepare:Am
			join b 1 0 ->` + repeat(9, `
			join c%[1]d 1 0 ->`) + `
			join d 1 0 ->
			ready Am   -> Am0.0@a
			lose a     -> kill:Am0.0 Am0.1@b
			lose b     -> kill:Am0.1` + repeat(9, `
			lose c%[1]d ->`) + `
			at 0.5 -> Am0.2@d`},
	})
}

// repeat formats lines with 0 and 1, then with 1 and 2, and so on.
func repeat(times int, lines string) string {
	var all strings.Builder
	for n := range times {
		fmt.Fprintf(&all, lines, n, n+1)
	}
	return all.String()
}

func TestScriptsOfTwins(t *testing.T) {
	maps := func(n int) []scripted { return []scripted{{maps: alike(n, Work{Attempts: 1, Speculate: true})}} }
	const lagging = `
			join a 2 0 -> prepare:Am
			join b 2 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			at 2       ->
			ok Am1.0   ->
			at 2.5     ->`
	const twinned = lagging + `
			read Am0.0 0.1 ->
			at 3.5         -> +Am0.1@b`
	runScripts(t, map[string]script{
		"the first to succeed wins": {maps(2), twinned + `
			ok Am0.1 -> kill:Am0.0 finish:A commit`},
		"a twin's failure costs nothing": {maps(2), twinned + `
			fatal Am0.1 ->
			ok Am0.0    -> finish:A commit`},
		"nor does the first's loss": {maps(2), twinned + `
			lose a   -> kill:Am0.0
			ok Am0.1 -> finish:A commit`},
		"one that is nearly done gets none, until it goes silent": {maps(2), lagging + `
			read Am0.0 0.9 ->
			at 5           ->
			at 7           -> +Am0.1@b`},
		"none within the first second, or on the same host": {maps(2), `
			join a 3 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			at 0.01    ->
			ok Am1.0   ->
			at 0.9     ->
			lose b     ->
			at 60      ->`},
		"none while a task waits": {[]scripted{{maps: []Work{{Speculate: true}, {}, {CPUs: 2}}}}, `
			join a 2 0 -> prepare:Am
			join b 1 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			ok Am1.0   ->
			at 60      ->`},
		"a lone task gets one if it stalls": {maps(1), `
			join a 1 0     -> prepare:Am
			join b 1 0     ->
			ready Am       -> Am0.0@a
			at 4           ->
			read Am0.0 0.1 ->
			at 8           ->
			at 10          -> +Am0.1@b`},
		"peers that are all slow to start get none": {maps(2), `
			join a 2 0 -> prepare:Am
			join b 2 0 ->
			ready Am   -> Am0.0@a Am1.0@b
			at 60      ->`},
		"an expansion gets none": {[]scripted{{expansions: []Work{{Speculate: true}}}}, `
			join a 1 0     -> prepare:Am
			join b 1 0     ->
			ready Am       -> Ae0.0@a
			read Ae0.0 0.1 ->
			at 60          ->`},
	})
}
