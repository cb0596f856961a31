package document

import (
	"testing"

	"pgregory.net/rapid"

	"tallyline/schemas/decimal"
)

func TestAWithdrawalEndsOnlyTheEarlierReadingsOfItsFile(t *testing.T) {
	const remapped, other = 10, 20
	read := func(source Source, mapping, version int64) *Version {
		return &Version{
			Content:  Content{Amount: decimal.FromInt(version)},
			Position: Position{Version: Some(decimal.FromInt(version))},
			Source:   source,
			Mapping:  mapping,
			Stored:   true,
		}
	}
	old := read(remapped, 1, 9)
	withdrawals, leftover := resolver.Withdrawals([]*Version{old}, map[Source]bool{remapped: true}, 2)
	if len(withdrawals) != 1 || !leftover {
		t.Fatalf("got %v, and leftover is %v", withdrawals, leftover)
	}
	for _, want := range []*Version{withdrawals[0], read(other, 1, 3), read(remapped, 2, 3)} {
		rapid.Check(t, func(t *rapid.T) {
			all := rapid.Permutation([]*Version{old, withdrawals[0], want}).Draw(t, "order")
			if got := resolver.Resolve(all).Current; got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		})
	}
}
