// Package verify checks a warehouse and archives for damage, and gives up what cannot be restored.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tallyline/io/archive"
	"tallyline/io/warehouse"
)

// Options say what to check.
type Options struct {
	Warehouse warehouse.Warehouse
	// WarehouseNamed says that the user chose the warehouse. Beside an archive, one that is only the
	// default may be absent, and none of it is given up.
	WarehouseNamed bool
	Archives       []string
	// AcceptLoss goes on without what is lost, where that is allowed.
	AcceptLoss bool
	// Waiting is told who holds the warehouse, if accepting a loss has to wait for it.
	Waiting func(holder string)
}

// Result is what was found in a warehouse or an archive.
type Result struct {
	// Subject is "warehouse", or "archive" and its folder.
	Subject  string
	Accepted []*warehouse.Fault
	// Verdict is nil if the check could not be finished.
	Verdict *warehouse.Verdict
}

// Damaged reports whether any fault matters.
func (r Result) Damaged() bool {
	matters := func(fault *warehouse.Fault) bool { return !fault.Harmless }
	return r.Verdict != nil && slices.ContainsFunc(r.Verdict.Faults, matters)
}

// Run checks the warehouse and then each archive, and reports each result as soon as it has it.
// It returns an error for each that is damaged, or cannot be checked.
func Run(ctx context.Context, o Options, report func(Result)) error {
	var failures []error
	conclude := func(result Result, err error) {
		report(result)
		if result.Damaged() {
			err = fmt.Errorf("the %s is damaged", result.Subject)
		}
		failures = append(failures, err)
	}
	meant := o.WarehouseNamed || len(o.Archives) == 0
	result, err := checkWarehouse(ctx, o.Warehouse, o.AcceptLoss && meant, o.Waiting)
	if meant || !errors.As(err, new(*warehouse.AbsentError)) {
		conclude(result, err)
	}
	for _, dir := range o.Archives {
		conclude(checkArchive(dir, o.AcceptLoss))
	}
	return errors.Join(failures...)
}

func checkWarehouse(
	ctx context.Context, house warehouse.Warehouse, acceptLoss bool, waiting func(string),
) (result Result, err error) {
	result.Subject = "warehouse"
	if files, ok := house.(warehouse.Mendable); ok && acceptLoss {
		result.Accepted, err = files.AcceptLoss(ctx, func(lost *warehouse.Fault) error {
			return requireRejectsAgain(ctx, house, lost, waiting)
		})
		if err != nil {
			return result, err
		}
	}
	result.Verdict, err = house.Verify(ctx)
	return result, err
}

func checkArchive(dir string, acceptLoss bool) (Result, error) {
	result := Result{Subject: "archive " + dir}
	if acceptLoss {
		accepted, err := archive.AcceptLoss(dir)
		result.Accepted = archiveFaults(accepted)
		if err != nil {
			return result, err
		}
	}
	checked, faults, err := archive.Verify(dir)
	if err != nil {
		return result, err
	}
	result.Verdict = &warehouse.Verdict{Checked: fmt.Sprintf("%d files", checked), Faults: archiveFaults(faults)}
	return result, nil
}

func archiveFaults(faults []archive.Fault) []*warehouse.Fault {
	converted := make([]*warehouse.Fault, len(faults))
	for i, fault := range faults {
		converted[i] = &warehouse.Fault{Path: fault.Path, Problem: fault.Problem, Repair: fault.Repair}
	}
	return converted
}
