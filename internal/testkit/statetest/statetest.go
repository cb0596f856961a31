// Package statetest stands in for a runner's state, so that tests can roll it back.
package statetest

import (
	"maps"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
)

// State is the values and bags of one key and window. Beam's interface to it is untyped.
type State struct {
	state.Provider
	Values map[string]any
	Bags   map[string][]any
}

// New returns empty state.
func New() *State { return &State{Values: map[string]any{}, Bags: map[string][]any{}} }

// Checkpoint returns a copy that later writes do not change.
func (s *State) Checkpoint() *State {
	return &State{Values: maps.Clone(s.Values), Bags: maps.Clone(s.Bags)}
}

// ReadValueState implements state.Provider.
func (s *State) ReadValueState(id string) (any, []state.Transaction, error) {
	return s.Values[id], nil, nil
}

// WriteValueState implements state.Provider.
func (s *State) WriteValueState(t state.Transaction) error {
	s.Values[t.Key] = t.Val
	return nil
}

// ReadBagState implements state.Provider.
func (s *State) ReadBagState(id string) ([]any, []state.Transaction, error) {
	return s.Bags[id], nil, nil
}

// WriteBagState implements state.Provider.
func (s *State) WriteBagState(t state.Transaction) error {
	s.Bags[t.Key] = append(slices.Clip(s.Bags[t.Key]), t.Val)
	return nil
}

// ClearBagState implements state.Provider.
func (s *State) ClearBagState(t state.Transaction) error {
	delete(s.Bags, t.Key)
	return nil
}
